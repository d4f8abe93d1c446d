//! Hands the rows of one query out to the objects that they belong to.

use foldhash::HashMap;
use toc::Oid;

/// Rows by the OID of their object, each group in the order of the query.
pub(crate) struct Grouped<R>(HashMap<Oid, Vec<R>>);

impl<R> Grouped<R> {
    pub(crate) fn new(rows: Vec<R>, object: impl Fn(&R) -> Oid) -> Grouped<R> {
        let mut groups: HashMap<Oid, Vec<R>> = HashMap::default();
        for row in rows {
            groups.entry(object(&row)).or_default().push(row);
        }
        Grouped(groups)
    }

    /// Removes the rows of one object, which may have none.
    pub(crate) fn take(&mut self, object: Oid) -> Vec<R> {
        self.0.remove(&object).unwrap_or_default()
    }
}
