//! Declares a query and the type of its rows at once, so that the two cannot drift apart.
//!
//! Differences between server versions end here: every server returns the same row.

use toc::{Encoding, Major, Name, Oid, Sql, shown};

use crate::error::{Error, Result};

/// Text from the server that is not a name: its own rendering of SQL, an array or a comment.
pub(crate) type Text = Box<[u8]>;

/// Declares a struct, and for each field the expression that fills it.
///
/// ```text
/// row! {
///     struct Collation from "pg_collation c WHERE c.oid >= 16384" {
///         oid: Oid = "c.oid",
///         locale: Option<Text> = "c.colllocale" since 17 else "c.colliculocale" since 15,
///     }
/// }
/// ```
///
/// Where no alternative fits the server, a field is NULL, and a `from` yields no rows. A `from`
/// may hold `$oids` for [`Reader::rows_of`](super::Reader::rows_of). Errors name a row by its
/// first two fields, so start with its OID and name.
macro_rules! row {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $row:ident
        from $from:tt $(since $from_major:literal $(else $older_from:tt)?)* {
            $(
                $(#[$field_attribute:meta])*
                $field_visibility:vis $field:ident: $type:ty =
                    $column:tt $(since $major:literal $(else $older:tt)?)*,
            )*
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $row {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        impl $crate::framework::Row for $row {
            const NAME: &str = stringify!($row);
            const FROM: $crate::framework::Versions = $crate::framework::Versions {
                texts: &[$from $($(, $older_from)?)*],
                since: &[$($from_major),*],
            };
            const COLUMNS: &[$crate::framework::Versions] = &[$(
                $crate::framework::Versions {
                    texts: &[$column $($(, $older)?)*],
                    since: &[$($major),*],
                },
            )*];

            fn read(fields: &mut $crate::framework::Fields<'_>) -> $crate::error::Result<Self> {
                Ok($row { $($field: fields.take()?,)* })
            }
        }
    };
}
pub(crate) use row;

/// Declares an enum for a catalog's one-letter codes. Any other letter makes the dump fail.
macro_rules! letters {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident {
            $($(#[$variant_attribute:meta])* $variant:ident = $($letter:literal)|+,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($(#[$variant_attribute])* $variant,)*
        }

        impl $crate::framework::Field for $name {
            fn parse(text: &[u8], _: toc::Encoding) -> Option<Self> {
                match str::from_utf8(text).ok()? {
                    $($($letter)|+ => Some($name::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use letters;

/// A piece of a query as each server version needs it, newest first.
pub(crate) struct Versions {
    pub(crate) texts: &'static [&'static str],
    /// The first major for each text. A last text without one serves all older majors.
    pub(crate) since: &'static [u32],
}

impl Versions {
    fn on(&self, server: Major) -> Option<&'static str> {
        let too_new = self.since.iter().take_while(|&&since| since > server.0).count();
        self.texts.get(too_new).copied()
    }
}

/// What [`row!`] implements.
pub(crate) trait Row: Sized + Send {
    const NAME: &str;
    const FROM: Versions;
    const COLUMNS: &[Versions];

    fn read(fields: &mut Fields<'_>) -> Result<Self>;

    /// The query with `oids` in place of `$oids`, if `server` has such rows at all.
    fn query(server: Major, oids: &[Oid]) -> Option<Sql> {
        let from = Self::FROM.on(server)?;
        let mut array = Sql::default();
        array.raw("'{").list(",", oids, |sql, oid| sql.number(oid)).raw("}'::pg_catalog.oid[]");
        let mut sql = Sql::default();
        sql.raw("SELECT ");
        sql.list(", ", Self::COLUMNS, |sql, column| sql.raw(column.on(server).unwrap_or("NULL")));
        sql.raw(" FROM ");
        for (index, piece) in from.split("$oids").enumerate() {
            sql.text(if index == 0 { b"" } else { &array }).raw(piece);
        }
        Some(sql)
    }

    fn read_all(rows: &pg::Rows, server: Major, encoding: Encoding) -> Result<Vec<Self>> {
        let (name, columns) = (Self::NAME, Self::COLUMNS);
        let mut all = Vec::with_capacity(rows.len());
        for row in rows.iter() {
            all.push(Self::read(&mut Fields { row, next: 0, name, columns, server, encoding })?);
        }
        Ok(all)
    }
}

/// The fields of a row that is being read.
pub(crate) struct Fields<'a> {
    row: pg::Row<'a>,
    next: usize,
    name: &'static str,
    columns: &'static [Versions],
    server: Major,
    encoding: Encoding,
}

impl Fields<'_> {
    pub(crate) fn take<T: Field>(&mut self) -> Result<T> {
        let text = self.row.field(self.next);
        self.next += 1;
        text.map_or_else(T::null, |text| T::parse(text, self.encoding))
            .ok_or_else(|| self.refuse(text))
    }

    #[cold]
    fn refuse(&self, value: Option<&[u8]>) -> Error {
        let key = (0..self.columns.len().min(2)).filter_map(|index| self.row.field(index));
        let object = format!("{} ({})", self.name, key.map(shown).collect::<Vec<_>>().join(", "));
        let column = self.columns[self.next - 1].on(self.server).unwrap_or("a column");
        match value {
            Some(value) => Error::UnknownValue { object, column, value: shown(value) },
            None => Error::MissingValue { object, column },
        }
    }
}

/// A type that a column can be read as.
pub(crate) trait Field: Sized {
    fn parse(text: &[u8], encoding: Encoding) -> Option<Self>;

    /// The value for NULL, which only an `Option` has.
    fn null() -> Option<Self> {
        None
    }
}

impl<T: Field> Field for Option<T> {
    fn parse(text: &[u8], encoding: Encoding) -> Option<Self> {
        T::parse(text, encoding).map(Some)
    }

    fn null() -> Option<Self> {
        Some(None)
    }
}

/// A one-dimensional array without NULL elements. A NULL array is empty.
impl<T: Field> Field for Vec<T> {
    fn parse(text: &[u8], encoding: Encoding) -> Option<Self> {
        crate::array::elements(text, encoding).map(|element| T::parse(&element, encoding)).collect()
    }

    fn null() -> Option<Self> {
        Some(Vec::new())
    }
}

impl Field for Name {
    fn parse(text: &[u8], _: Encoding) -> Option<Name> {
        Some(text.into())
    }
}

impl Field for Text {
    fn parse(text: &[u8], _: Encoding) -> Option<Text> {
        Some(text.into())
    }
}

impl Field for bool {
    fn parse(text: &[u8], _: Encoding) -> Option<bool> {
        match text {
            b"t" => Some(true),
            b"f" => Some(false),
            _ => None,
        }
    }
}

macro_rules! numeric_fields {
    ($($number:ty),*) => {$(
        impl Field for $number {
            fn parse(text: &[u8], _: Encoding) -> Option<Self> {
                str::from_utf8(text).ok()?.parse().ok()
            }
        }
    )*};
}
numeric_fields!(Oid, i16, i32, i64, u32, u64);
