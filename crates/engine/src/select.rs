//! Applies the user's selection, and says what in it came to nothing.

use toc::{Selected, Selection, Toc};

use crate::{Context, Result};

pub(crate) fn select(context: &Context, selection: &Selection, toc: &Toc) -> Result<Selected> {
    let selected = selection.apply(toc)?;
    for line in &selected.ignored_lines {
        context.warn(&line.to_string(), None);
    }
    for name in &selected.unmatched {
        if selection.strict_names {
            return Err(name.clone().into());
        }
        context.warn(&name.to_string(), name.hint());
    }
    Ok(selected)
}
