//! Many statements in flight at once, for the price of one round trip.

use std::collections::VecDeque;

use pq_sys::ExecStatusType::{PGRES_PIPELINE_ABORTED, PGRES_PIPELINE_SYNC};

use crate::{Connection, Error, Format, Param, Rows};

/// Sends statements without waiting, and reads their outcomes later, in order. COPY cannot be used.
///
/// Outside a transaction block, the statements between two syncs form one transaction.
pub struct Pipeline<'a> {
    connection: &'a mut Connection,
    awaited: VecDeque<Sent>,
}

enum Sent {
    Statement,
    Sync,
}

/// What became of one statement or sync.
pub enum Outcome {
    /// The statement worked.
    Done(Rows),
    /// The server refused it, and skips the others up to the next sync.
    Failed(Error),
    /// It was not run, as one before it failed.
    Skipped,
    /// The server reached a sync.
    Synced,
}

impl Connection {
    /// Starts a pipeline. Unless it is [finished](Pipeline::finish), the connection is of no more use.
    pub fn pipeline(&mut self) -> Result<Pipeline<'_>, Error> {
        // SAFETY: the connection is live.
        self.confirm(unsafe { pq_sys::PQenterPipelineMode(self.raw()) })?;
        Ok(Pipeline { connection: self, awaited: VecDeque::new() })
    }
}

impl Pipeline<'_> {
    /// Queues one statement.
    pub fn send(
        &mut self,
        sql: impl AsRef<[u8]>,
        params: &[Param<'_>],
        format: Format,
    ) -> Result<(), Error> {
        self.connection.send_with(sql.as_ref(), params, format)?;
        self.awaited.push_back(Sent::Statement);
        Ok(())
    }

    /// Queues a sync, and sends all that is queued. Outcomes arrive only up to the last sync.
    pub fn sync(&mut self) -> Result<(), Error> {
        // SAFETY: the connection is live.
        self.connection.confirm(unsafe { pq_sys::PQpipelineSync(self.connection.raw()) })?;
        self.awaited.push_back(Sent::Sync);
        Ok(())
    }

    /// Waits for the oldest outcome not yet read; `None` when all are read.
    ///
    /// An error means that the connection broke, or that a commit at a sync failed.
    pub fn next_outcome(&mut self) -> Result<Option<Outcome>, Error> {
        let Some(sent) = self.awaited.pop_front() else { return Ok(None) };
        let result = self.connection.next_result().ok_or_else(|| self.connection.lost())?;
        let outcome = match result.status() {
            PGRES_PIPELINE_SYNC => return Ok(Some(Outcome::Synced)),
            PGRES_PIPELINE_ABORTED => Outcome::Skipped,
            _ => match (result.checked(), sent) {
                (Ok(rows), _) => Outcome::Done(rows),
                (Err(error), Sent::Statement) if !error.is_fatal() => Outcome::Failed(error),
                (Err(error), _) => return Err(error),
            },
        };
        // libpq ends the results of each statement with a null.
        self.connection.next_result();
        Ok(Some(outcome))
    }

    /// Reads the outcomes that are left, failing if one did, and frees the connection.
    pub fn finish(mut self) -> Result<(), Error> {
        if matches!(self.awaited.back(), Some(Sent::Statement)) {
            self.sync()?;
        }
        let mut failure = None;
        while let Some(outcome) = self.next_outcome()? {
            if let Outcome::Failed(error) = outcome {
                failure = failure.or(Some(error));
            }
        }
        // SAFETY: the connection is live.
        self.connection.confirm(unsafe { pq_sys::PQexitPipelineMode(self.connection.raw()) })?;
        failure.map_or(Ok(()), Err)
    }
}
