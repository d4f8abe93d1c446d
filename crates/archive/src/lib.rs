//! The archive formats, their codecs, the index, and where the bytes are stored.
