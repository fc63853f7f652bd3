//! Reading a planned scan's chunks through sessions.

use std::sync::{Arc, Mutex};

use ladle_core::{Emit, Job, Partition, Result, lock};

use super::columns::Layout;
use super::options::Options;
use super::session::{Session, kill};
use super::split::Splitter;
use crate::database::{ChunkProgress, ChunkReader, schedule};

/// All that it takes to read a scan, except the connections.
pub struct PlannedScan {
    pub options: Options,
    pub layout: Layout,
    pub splitter: Splitter,
    /// Whether a chunk that is read again repeats its rows in order, so that those delivered can be skipped.
    pub can_resume: bool,
}

impl PlannedScan {
    /// A partition for each session.
    pub fn share_among(self, sessions: Vec<Box<dyn Session>>, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let (options, layout) = (Arc::new(self.options), Arc::new(self.layout));
        let reader = |session| MySqlChunkReader { session, options: options.clone(), layout: layout.clone() };
        schedule(sessions.into_iter().map(reader).collect(), self.splitter, self.can_resume, job)
    }
}

struct MySqlChunkReader {
    session: Box<dyn Session>,
    options: Arc<Options>,
    layout: Arc<Layout>,
}

impl ChunkReader for MySqlChunkReader {
    type Chunks = Splitter;

    const SURVIVES_ERRORS: bool = true;

    fn next_chunk(&mut self, splitter: &mut Splitter) -> Result<Option<String>> {
        splitter.next(&mut |sql| self.session.query(sql))
    }

    fn read(&mut self, sql: &str, progress: &mut ChunkProgress, emit: Emit<'_>) -> Result<()> {
        let Self { session, options, layout } = self;
        let peer = [session.peer().clone()];
        let mut deliver = |batch| progress.new_rows(batch).map_or(Ok(()), |rows| emit(layout.finish(rows)?));
        session.read(sql, layout, &mut deliver, &|| kill(options, &peer))
    }
}

/// A scan that reads through a connection which other scans use before and after it.
pub struct SharedSessionScan(pub PlannedScan, pub Arc<Mutex<Box<dyn Session>>>);

impl Partition for SharedSessionScan {
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let Self(PlannedScan { options, layout, mut splitter, .. }, session) = *self;
        let mut session = lock(&session);
        let peer = [session.peer().clone()];
        while let Some(sql) = splitter.next(&mut |sql| session.query(sql))? {
            session.read(&sql, &layout, &mut |batch| emit(layout.finish(batch)?), &|| kill(&options, &peer))?;
        }
        Ok(())
    }
}
