//! The way to the database, which the caller provides.

use pg::Rows;
use toc::Sql;

/// Connections that share one snapshot, each inside its transaction and with the session settings
/// of a dump, an empty `search_path` among them.
pub trait Server {
    /// Runs `sql` on the leading connection, which is the one that holds the table locks.
    ///
    /// `sql` may be several statements, and may return no rows.
    fn query(&mut self, sql: &Sql) -> Result<Rows, pg::Error>;

    /// Runs each query on any connection, and gives its index and result to `each`, on any thread.
    ///
    /// A query may lock tables that the leading connection has locked. Another connection must not
    /// wait for such a lock, since it could be queueing behind a session that waits for the
    /// leader: it has to give up, and leave that query to the leader.
    ///
    /// A query may start with `SET LOCAL`, which a connection other than the leader must undo.
    fn query_spread(
        &mut self,
        queries: &[Sql],
        each: &(dyn Fn(usize, Rows) + Sync),
    ) -> Result<(), pg::Error> {
        for (index, sql) in queries.iter().enumerate() {
            each(index, self.query(sql)?);
        }
        Ok(())
    }
}
