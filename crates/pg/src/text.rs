//! Moves text to and from C strings.

use std::ffi::{CStr, CString, c_char};

use crate::Error;

pub(crate) fn to_c(text: &[u8]) -> Result<CString, Error> {
    CString::new(text).map_err(|_| Error::NulByte)
}

/// # Safety
/// `text` is null, or a C string that stays unchanged for `'a`.
pub(crate) unsafe fn from_c<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for a pointer that is not null.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// Messages are only shown, so bytes that are not UTF-8 may be replaced.
pub(crate) fn message(text: &[u8]) -> String {
    String::from_utf8_lossy(text).trim_end().to_owned()
}
