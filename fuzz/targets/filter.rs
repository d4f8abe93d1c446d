//! A `--filter` file.

#![no_main]

// The parser needs nothing else of its crate, which would bring libpq and S3 with it.
#[path = "../../crates/cli/src/filter.rs"]
mod filter;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let lines = 1..=input.split(|&byte| byte == b'\n').count();
    match filter::parse(input) {
        Ok(rules) => {
            assert!(rules.iter().all(|rule| lines.contains(&rule.line) && !rule.pattern.is_empty()))
        }
        Err(error) => assert!(lines.contains(&error.line), "{}", error.message),
    }
});
