//! The parts of an object that can be dumped or left out, each by itself.

bitflags::bitflags! {
    /// A set of parts. A member of an extension, say, keeps only its privileges.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Parts: u8 {
        const DEFINITION = 1;
        const DATA = 1 << 1;
        const COMMENT = 1 << 2;
        const LABELS = 1 << 3;
        const PRIVILEGES = 1 << 4;
        const POLICIES = 1 << 5;
        const USER_MAPPINGS = 1 << 6;
        const STATISTICS = 1 << 7;
    }
}

impl Parts {
    /// Everything or nothing.
    pub(crate) fn all_if(selected: bool) -> Parts {
        if selected { Parts::all() } else { Parts::empty() }
    }
}
