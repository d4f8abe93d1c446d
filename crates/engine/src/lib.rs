//! Dump, restore, verify, convert and clone: a source of entries and data joined to a sink.
