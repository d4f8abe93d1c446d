//! Guesses what a mistyped word was meant to be.

/// The candidate that `typed` most likely stands for, if any is near enough.
pub(crate) fn closest<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed = typed.to_ascii_lowercase().replace('_', "-");
    let distance = |candidate| strsim::damerau_levenshtein(&typed, candidate);
    let nearest = candidates.into_iter().min_by_key(|candidate| distance(candidate))?;
    (distance(nearest) <= typed.len().div_ceil(3).min(3)).then_some(nearest)
}
