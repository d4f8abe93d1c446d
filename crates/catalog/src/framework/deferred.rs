//! Objects that are listed first and read in full only if they are to be written.
//!
//! This is for kinds that a database can hold tens of thousands of.

use toc::Oid;

use super::{Database, Id, Node, Object, Output, Parts, Reader, Text};
use crate::error::{Error, Result};

/// Stands in the graph for an object, and holds it once it is read.
struct Deferred {
    tiebreak: Text,
    object: Option<Box<dyn Object>>,
}

impl Reader<'_> {
    /// Adds a node as [`Reader::add`] does. If it has any parts left, it must be
    /// [completed](Database::complete).
    pub(crate) fn add_deferred(&mut self, node: Node, tiebreak: Text) -> Id {
        let id = self.add(node, Deferred { tiebreak, object: None });
        let has_schema = self.db.options.content.schema;
        let node = &mut self.db[id];
        if !has_schema || (node.parts == Parts::PRIVILEGES && node.acl.is_empty()) {
            node.parts = Parts::empty();
        }
        id
    }
}

impl Database {
    /// Gives a deferred node its object.
    pub(crate) fn complete(&mut self, catalog: Oid, oid: Oid, object: impl Object) {
        if let Some(deferred) = self.find(catalog, oid).and_then(|id| self.get_mut::<Deferred>(id))
        {
            deferred.object = Some(Box::new(object));
        }
    }
}

impl Object for Deferred {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let missing = Error::MissingObject("the definition of the object", out.node.object.oid);
        self.object.as_ref().ok_or(missing)?.write(out)
    }

    fn tiebreak(&self, _database: &Database) -> Vec<u8> {
        self.tiebreak.to_vec()
    }
}
