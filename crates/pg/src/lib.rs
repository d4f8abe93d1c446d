//! A safe wrapper over libpq.
