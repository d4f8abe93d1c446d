//! Lends a team's connections to parts.
//!
//! A worker that cannot lock a table passes the part to the leader, which holds the lock already.
//! A later part that had the leader then could be waiting for that very part to be written. So the
//! leader is lent only to a part before which all have their locks.

use std::collections::BTreeSet;

use parking_lot::{Condvar, Mutex, MutexGuard};
use pg::{Connection, TransactionStatus};
use toc::{DumpId, Sql};

use super::team::{GIVE_UP_ON_LOCKS, SET_SAVEPOINT, TO_SAVEPOINT, Team, gave_up};
use crate::{Context, Error, Result};

/// What a connection must do before it reads an entry.
#[derive(Default)]
pub(super) struct Preparation {
    /// Takes the locks that reading will take. The leader skips it.
    pub(super) lock: Sql,
    pub(super) settings: Sql,
}

pub(super) struct Pool<'a> {
    context: &'a Context,
    size: usize,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    leader: Option<Member>,
    workers: Vec<Member>,
    leases: u64,
    /// The leases that may yet need the leader.
    unlocked: BTreeSet<u64>,
    /// Whether a connection was lost, or left in the middle of a command.
    broken: bool,
}

struct Member {
    connection: Connection,
    is_leader: bool,
    prepared_for: Option<DumpId>,
    /// Whether anything is left to roll back.
    used: bool,
}

impl<'a> Pool<'a> {
    pub(super) fn new(context: &'a Context, mut team: Team<'_>) -> Result<Pool<'a>> {
        team.leader.execute(SET_SAVEPOINT)?;
        let member = |connection, is_leader| Member {
            connection,
            is_leader,
            prepared_for: None,
            used: false,
        };
        let size = 1 + team.workers.len();
        let state = State {
            leader: Some(member(team.leader, true)),
            workers: team.workers.into_iter().map(|worker| member(worker, false)).collect(),
            leases: 0,
            unlocked: BTreeSet::new(),
            broken: false,
        };
        Ok(Pool { context, size, state: Mutex::new(state), changed: Condvar::new() })
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Waits for a connection. Leases must be taken in the order in which their parts are written.
    pub(super) fn lease(&self) -> Result<Lease<'_>> {
        let mut state = self.state.lock();
        let member = self.wait_for(&mut state, |state| {
            state.workers.pop().or_else(|| state.leader.take_if(|_| state.unlocked.is_empty()))
        })?;
        let number = state.leases;
        state.leases += 1;
        if !member.is_leader {
            state.unlocked.insert(number);
        }
        Ok(Lease { pool: self, number, member: Some(member) })
    }

    /// Checks that the leader held its locks to the end. Without them, a table may have been emptied.
    pub(super) fn confirm_locks(&self) -> Result<()> {
        let mut state = self.state.lock();
        let mut leader = self.wait_for(&mut state, |state| state.leader.take())?;
        let outcome = leader.connection.execute(TO_SAVEPOINT);
        leader.prepared_for = None;
        state.leader = Some(leader);
        Ok(outcome?)
    }

    fn wait_for(
        &self,
        state: &mut MutexGuard<'_, State>,
        take: impl Fn(&mut State) -> Option<Member>,
    ) -> Result<Member> {
        loop {
            if let Some(member) = take(state) {
                return Ok(member);
            }
            if state.broken {
                return Err(Error::SourceLost);
            }
            self.context.wait(&self.changed, state)?;
        }
    }

    fn give_back(&self, state: &mut State, mut member: Member) {
        match member.connection.transaction_status() {
            TransactionStatus::Open => {}
            TransactionStatus::Failed => (member.prepared_for, member.used) = (None, true),
            TransactionStatus::Idle | TransactionStatus::Unusable => state.broken = true,
        }
        if !state.broken {
            match member.is_leader {
                true => state.leader = Some(member),
                false => state.workers.push(member),
            }
        }
        self.changed.notify_all();
    }
}

/// The use of one connection, until this is dropped.
pub(super) struct Lease<'a> {
    pool: &'a Pool<'a>,
    number: u64,
    /// `None` only while it waits for the leader.
    member: Option<Member>,
}

impl Lease<'_> {
    /// A connection that can read entry `id` without waiting for a lock.
    pub(super) fn prepared(
        &mut self,
        id: DumpId,
        preparation: &Preparation,
    ) -> Result<&mut Connection> {
        loop {
            let member = self.member.as_mut().ok_or(Error::SourceLost)?;
            match member.prepare(id, preparation) {
                Ok(()) => break,
                Err(error) if !member.is_leader && gave_up(&error) => self.change_to_leader()?,
                Err(error) => return Err(error.into()),
            }
        }
        self.settle(&mut self.pool.state.lock());
        Ok(&mut self.member.as_mut().ok_or(Error::SourceLost)?.connection)
    }

    fn change_to_leader(&mut self) -> Result<()> {
        let mut state = self.pool.state.lock();
        if let Some(worker) = self.member.take() {
            self.pool.give_back(&mut state, worker);
        }
        self.member = Some(self.pool.wait_for(&mut state, |state| {
            state.leader.take_if(|_| state.unlocked.first() == Some(&self.number))
        })?);
        Ok(())
    }

    /// Says that this lease will not ask for the leader.
    fn settle(&self, state: &mut State) {
        if state.unlocked.remove(&self.number) {
            self.pool.changed.notify_all();
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        self.settle(&mut state);
        if let Some(member) = self.member.take() {
            self.pool.give_back(&mut state, member);
        }
    }
}

impl Member {
    fn prepare(&mut self, id: DumpId, preparation: &Preparation) -> Result<(), pg::Error> {
        if self.prepared_for == Some(id) {
            return Ok(());
        }
        let locks = !self.is_leader && !preparation.lock.is_empty();
        let mut sql = Sql::default();
        if self.used {
            sql.raw(TO_SAVEPOINT);
        }
        if locks {
            sql.raw(GIVE_UP_ON_LOCKS).text(&preparation.lock).raw("SET lock_timeout = 0;");
        }
        sql.text(&preparation.settings);
        self.prepared_for = None;
        if !sql.is_empty() {
            self.connection.execute(sql)?;
        }
        self.prepared_for = Some(id);
        self.used = locks || !preparation.settings.is_empty();
        Ok(())
    }
}
