//! A database's schema as the entries of a table of contents.
