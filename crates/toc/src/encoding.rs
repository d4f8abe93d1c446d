//! What must be known of a character encoding to tell a quote or backslash from half a character.

/// A family of encodings that agree on where characters end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    /// Every server encoding: a byte below 0x80 is always that ASCII character.
    #[default]
    AsciiSafe,
    /// `SJIS` and `SHIFT_JIS_2004`.
    ShiftJis,
    /// `BIG5`, `GBK`, `UHC`, `JOHAB` and `GB18030`, whose four-byte characters read as two pairs.
    DoubleByte,
}

impl Encoding {
    /// The family of the encoding that PostgreSQL calls `name`.
    pub fn from_name(name: &[u8]) -> Encoding {
        match name {
            b"SJIS" | b"SHIFT_JIS_2004" => Encoding::ShiftJis,
            b"BIG5" | b"GBK" | b"UHC" | b"JOHAB" | b"GB18030" => Encoding::DoubleByte,
            _ => Encoding::AsciiSafe,
        }
    }

    /// Whether the byte after `lead` belongs to it even if it looks like ASCII.
    #[inline]
    pub(crate) fn hides_next(self, lead: u8) -> bool {
        match self {
            Encoding::AsciiSafe => false,
            Encoding::ShiftJis => lead >= 0x80 && !(0xa1..=0xdf).contains(&lead),
            Encoding::DoubleByte => lead >= 0x80,
        }
    }

    /// Cuts `text` into units; only a unit of one byte can be an ASCII character.
    ///
    /// No second byte is below `0`, so a stray lead byte cannot swallow a quote or a newline.
    pub fn units(self, mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || match *text {
            [lead, next, ..] if self.hides_next(lead) && next >= b'0' => text.split_off(..2),
            _ => text.split_off(..1),
        })
    }
}
