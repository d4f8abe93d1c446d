//! Progress that redraws itself on a terminal.

use console::{Term, measure_text_width, truncate_str};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::tally::Tally;
use super::text;

const STEPS: u64 = 1000;
const BAR_WIDTH: usize = 20;

pub(super) struct Bar(ProgressBar);

impl Bar {
    pub(super) fn new() -> Self {
        // Unlike indicatif's own target for standard error, this one draws when told to.
        let target = ProgressDrawTarget::term_like(Box::new(Term::buffered_stderr()));
        Self(ProgressBar::with_draw_target(Some(STEPS), target).with_style(style("{msg}")))
    }

    pub(super) fn draw(&self, tally: &Tally) {
        let (rows, columns) = Term::stderr().size();
        // A line that fills the last column would wrap on some terminals.
        let width = usize::from(columns).saturating_sub(1);
        let share = tally.share().filter(|_| width >= 3 * BAR_WIDTH);
        let room = if share.is_some() { width - BAR_WIDTH - 3 } else { width };

        let mut figures = text::figures(tally);
        while figures.len() > 1 && measure_text_width(&figures.join("  ")) > room {
            figures.pop();
        }
        let lines = std::iter::once(figures.join("  ")).chain(text::details(tally));
        let lines = lines.map(|line| truncate_str(&line, width, "...").into_owned());
        let lines: Vec<_> = lines.take(usize::from(rows / 2).max(1)).collect();

        let bar = share.map(|_| format!("[{{bar:{BAR_WIDTH}}}] ")).unwrap_or_default();
        self.0.set_style(style(&format!("{bar}{{msg}}")));
        self.0.update(|state| state.set_pos((share.unwrap_or(0.0) * STEPS as f64) as u64));
        self.0.set_message(lines.join("\n"));
    }

    /// Takes the bar off the screen while `write` runs.
    pub(super) fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.0.suspend(write)
    }

    pub(super) fn clear(&self) {
        self.0.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template);
    style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
}
