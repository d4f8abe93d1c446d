//! A node of the graph: what all kinds of object have in common.

use std::any::Any;
use std::num::NonZeroU32;

use toc::{CatalogId, DumpId, Name, Oid, Section};

use super::{Database, Output, Parts, Rank, Text};
use crate::error::Result;

/// Names a node. It is also the id of the node's main entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(NonZeroU32);

impl Id {
    pub(crate) fn from_index(index: usize) -> Id {
        Id(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub(crate) fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    pub(crate) fn entry(self) -> DumpId {
        self.0.into()
    }
}

/// What one kind of object knows beyond its [`Node`], and how it is written.
pub(crate) trait Object: Any {
    /// Writes the object's entries. It is called only if some part of the object is selected.
    fn write(&self, out: &mut Output<'_>) -> Result<()>;

    /// Orders objects of one rank, schema and name. The parent's name and the OID come after it.
    fn tiebreak(&self, _database: &Database) -> Vec<u8> {
        Vec::new()
    }
}

/// An object that has no entry, and is in the graph only to pass dependencies on.
impl Object for () {
    fn write(&self, _out: &mut Output<'_>) -> Result<()> {
        Ok(())
    }
}

/// An object's identity, its place in the dump and what is selected of it.
#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) rank: Rank,
    /// Its catalog row. A node that stands for no row has no catalog.
    pub(crate) object: CatalogId,
    pub(crate) name: Name,
    pub(crate) schema: Option<Id>,
    pub(crate) owner: Option<Oid>,
    /// Its `aclitem[]`; empty for the default privileges.
    pub(crate) acl: Text,
    /// The table or type that it is a piece of.
    pub(crate) parent: Option<Id>,
    /// The extension that it is a member of.
    pub(crate) extension: Option<Id>,
    /// What is dumped of it.
    pub(crate) parts: Parts,
    /// What is dumped of the objects in it, if it is a schema or an extension.
    pub(crate) contents: Parts,
    /// Starts as that of its rank. Breaking a dependency loop can move it to post-data.
    pub(crate) section: Section,
    /// Whether its parent's definition includes it. Breaking a dependency loop can end that.
    pub(crate) inline: bool,
    pub(crate) dependencies: Vec<Id>,
}

impl Node {
    /// A node for row `oid` of `catalog`, with nothing selected.
    pub(crate) fn new(rank: Rank, catalog: Oid, oid: Oid, name: Name) -> Node {
        Node {
            rank,
            object: CatalogId { catalog, oid },
            name,
            schema: None,
            owner: None,
            acl: Text::default(),
            parent: None,
            extension: None,
            parts: Parts::empty(),
            contents: Parts::empty(),
            section: rank.section(),
            inline: false,
            dependencies: Vec::new(),
        }
    }

    /// A node that stands for no catalog row.
    pub(crate) fn synthetic(rank: Rank, name: Name) -> Node {
        Node::new(rank, Oid::NONE, Oid::NONE, name)
    }

    pub(crate) fn in_schema(self, schema: Id) -> Node {
        Node { schema: Some(schema), ..self }
    }

    pub(crate) fn owned_by(self, role: Oid) -> Node {
        Node { owner: Some(role), ..self }
    }

    pub(crate) fn with_acl(self, acl: Option<Text>) -> Node {
        Node { acl: acl.unwrap_or_default(), ..self }
    }

    pub(crate) fn with_parts(self, parts: Parts) -> Node {
        Node { parts, ..self }
    }

    /// Whether initdb made the object.
    pub(crate) fn is_built_in(&self) -> bool {
        self.object.oid < super::catalogs::FIRST_USER_OID
    }

    /// Whether its definition is dumped.
    pub(crate) fn is_defined(&self) -> bool {
        self.parts.contains(Parts::DEFINITION)
    }
}
