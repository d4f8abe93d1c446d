//! Loads one entry's data over one or more connections, wholly or not at all.
//!
//! The worker that owns the entry, and any that help, take parts from one feed. Each sends its
//! parts in **segments**: one COPY, or a series of commands.

use std::sync::Arc;

use toc::{Entry, Kind};

use super::feed::{DIVISIBLE_BYTES, Feed};
use super::method::{Commits, Method};
use super::resume::Record;
use super::share::{Load, Segment, Share, damage};
use super::stages::Action;
use super::worker::{Scheduler, Worker};
use crate::source::Chunk;
use crate::{Event, Phase, Result};

impl<'a> Worker<'_, 'a> {
    pub(super) fn load_data(
        &mut self,
        scheduler: &Scheduler<'_, 'a>,
        position: usize,
    ) -> Result<()> {
        let (run, entry) = (self.run, self.run.toc.at(position));
        if run.skips(&entry) {
            run.feeds.discard(position);
            return Ok(());
        }
        run.context.emit(Event::Phase(Phase::Data));
        let _task = self.announce(&entry, Action::Create);
        let may_be_larger = run.feeds.size(position) < Some(DIVISIBLE_BYTES);
        let measured = (entry.kind == Kind::TableData && may_be_larger)
            .then(|| run.feeds.measure(position, DIVISIBLE_BYTES));
        let method = Method::choose(run, position, self.in_transaction());
        let unit = if method.is_one_piece() { self.begin_entry()? } else { None };

        self.switch_triggers(&entry, run.renderer.disable_triggers(&entry))?;
        let settings = self.session.before_use(&entry);
        self.commands(&entry, settings)?;
        let feed = measured.unwrap_or_else(|| run.feeds.open(position, method.cut()));
        match self.load_all(scheduler, position, method, feed)? {
            Ok(()) => self.record([Record::restored(&entry)])?,
            Err(error) => {
                if method.commits == Commits::EachSegment {
                    self.take_back(&entry)?;
                }
                self.report(error)?;
            }
        }
        self.switch_triggers(&entry, run.renderer.enable_triggers(&entry))?;
        unit.map_or(Ok(()), |unit| self.commit(unit))
    }

    fn switch_triggers(&mut self, entry: &Entry<'a>, command: toc::Sql) -> Result<()> {
        if !self.run.disables_triggers(entry) {
            return Ok(());
        }
        let become_superuser = self.session.as_superuser();
        self.commands(entry, become_superuser.into_iter().chain([command]))
    }

    /// The inner error is the entry's own; the outer one ends the run.
    fn load_all(
        &mut self,
        scheduler: &Scheduler<'_, 'a>,
        position: usize,
        method: Method,
        feed: Result<Feed<'a>>,
    ) -> Result<Result<()>> {
        let (run, entry) = (self.run, self.run.toc.at(position));
        let feed = match feed {
            Ok(feed) => feed,
            Err(error) => return Ok(Err(damage(error, &entry)?)),
        };
        let (load, share) = Load::start(position, method, feed);
        let load = Arc::new(load);
        if method.shared {
            scheduler.offer(load.clone());
        }
        self.send_share(scheduler, &load, share)?;
        load.outcome(run)
    }

    pub(super) fn help(&mut self, scheduler: &Scheduler<'_, 'a>, load: &Load<'a>) -> Result<()> {
        let entry = self.run.toc.at(load.position);
        self.errors = 0;
        let settings = self.session.before_use(&entry);
        self.commands(&entry, settings)?;
        self.send_share(scheduler, load, Share::default())
    }

    fn send_share(
        &mut self,
        scheduler: &Scheduler<'_, 'a>,
        load: &Load<'a>,
        mut share: Share,
    ) -> Result<()> {
        let entry = self.run.toc.at(load.position);
        let mut unit = self.begin()?;
        while !share.is_over() {
            let segment = self.send_segment(&entry, load, &mut share)?;
            let is_sound = share.is_member() && !load.has_failed();
            if load.method.commits == Commits::EachSegment && is_sound {
                self.record(segment.records(entry.id))?;
                self.commit(unit)?;
                unit = self.begin()?;
            }
        }
        scheduler.withdraw(|offer| offer.position == load.position);
        match load.agree(self.run.context, &share)? {
            true => self.commit(unit)?,
            false => self.roll_back(unit)?,
        }
        load.leave(share);
        Ok(())
    }

    fn send_segment(
        &mut self,
        entry: &Entry<'a>,
        load: &Load<'a>,
        share: &mut Share,
    ) -> Result<Segment> {
        if entry.is_copy() {
            return self.copy_segment(entry, load, share);
        }
        load.read_segment(self.run, share, &mut |chunk| match chunk {
            Chunk::Rows(statements) => self.run_statements(entry, &statements.bytes),
            Chunk::Objects(objects) => self.write_objects(&objects),
        })
    }

    /// Empties a table of the segments that were committed, as one failed COPY would leave it.
    fn take_back(&mut self, entry: &Entry<'a>) -> Result<()> {
        if entry.kind != Kind::TableData {
            return Ok(());
        }
        let table = self.run.renderer.qualified_name(entry);
        let unit = self.begin()?;
        if self.attempt_sql(&[b"TRUNCATE TABLE ONLY ", &*table].concat())?.is_err() {
            self.connection.execute([b"DELETE FROM ONLY ", &*table].concat())?;
        }
        self.forget(&[entry.id])?;
        self.commit(unit)
    }
}
