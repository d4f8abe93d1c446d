//! Readable differences between two outputs, which may be huge and need not be UTF-8.

use similar::TextDiff;

/// Only this many lines from the first difference on are compared, which bounds the time.
const COMPARED_LINES: usize = 2000;
const SHOWN_LINES: usize = 60;
const SHOWN_COLUMNS: usize = 300;
const CONTEXT_LINES: usize = 4;

/// The start of a unified diff from `expected` (`-`) to `actual` (`+`), or `None` if they are equal.
pub fn diff(expected: impl AsRef<[u8]>, actual: impl AsRef<[u8]>) -> Option<String> {
    let (expected, actual) = (expected.as_ref(), actual.as_ref());
    if expected == actual {
        return None;
    }
    let equal = lines(expected).zip(lines(actual)).take_while(|(a, b)| a == b).count();
    let window = |text| -> String {
        let from_context = lines(text).skip(equal.saturating_sub(CONTEXT_LINES));
        from_context.take(COMPARED_LINES).map(printable).collect()
    };
    let (expected, actual) = (window(expected), window(actual));
    let changes = TextDiff::from_lines(&expected, &actual);
    let unified = changes.unified_diff().context_radius(CONTEXT_LINES).to_string();
    let clip = |line: &str| line.chars().take(SHOWN_COLUMNS).collect::<String>();
    let shown: Vec<_> = unified.lines().take(SHOWN_LINES).map(clip).collect();
    Some(format!("first at line {} (- expected, + actual)\n{}", equal + 1, shown.join("\n")))
}

/// Fails the test with a diff unless the two are equal. `what` says what was compared.
#[track_caller]
pub fn assert_same(what: &str, expected: impl AsRef<[u8]>, actual: impl AsRef<[u8]>) {
    if let Some(diff) = diff(expected, actual) {
        panic!("{what}: the outputs differ, {diff}");
    }
}

/// The lines of `text`, each with its line end.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn printable(line: &[u8]) -> String {
    let chunks = line.utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}
