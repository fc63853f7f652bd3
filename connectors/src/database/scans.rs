//! The scans of a query, started together so that those of one MySQL server share a snapshot.

use ladle_engine::{Job, Partition, Result, Source};

use crate::mysql::{self, MySqlSource};

pub struct Scan(pub(crate) ScanKind);

pub(crate) enum ScanKind {
    MySql(Box<MySqlSource>),
    Other(Box<dyn Source + Send>),
}

/// The partitions of one scan.
pub struct OpenScan {
    pub partitions: Vec<Box<dyn Partition>>,
    /// Whether it shares its connection with other scans, and so holds them up until it has been read to its end.
    pub takes_turns: bool,
}

impl Scan {
    pub fn new(source: impl Source + Send + 'static) -> Self {
        Self(ScanKind::Other(Box::new(source)))
    }

    pub fn source(&mut self) -> &mut dyn Source {
        match &mut self.0 {
            ScanKind::MySql(source) => source.as_mut(),
            ScanKind::Other(source) => source.as_mut(),
        }
    }

    pub(crate) fn into_source(self) -> Box<dyn Source + Send> {
        match self.0 {
            ScanKind::MySql(source) => source,
            ScanKind::Other(source) => source,
        }
    }

    /// Starts the scans, those of each database server in one snapshot.
    pub fn open_together(scans: Vec<Self>, parts: usize, job: &Job) -> Result<Vec<OpenScan>> {
        let (mut opened, mut servers) = (Vec::new(), Vec::<(Vec<usize>, Vec<MySqlSource>)>::new());
        for (index, scan) in scans.into_iter().enumerate() {
            match scan.0 {
                ScanKind::Other(source) => {
                    opened.push((index, OpenScan { partitions: source.open(parts, job)?, takes_turns: false }))
                }
                ScanKind::MySql(source) => {
                    match servers.iter_mut().find(|(_, others)| others[0].shares_login_with(&source)) {
                        Some((indices, others)) => {
                            indices.push(index);
                            others.push(*source);
                        }
                        None => servers.push((vec![index], vec![*source])),
                    }
                }
            }
        }
        for (indices, sources) in servers {
            opened.extend(indices.into_iter().zip(mysql::open_together(sources, parts, job)?));
        }
        opened.sort_by_key(|(index, _)| *index);
        Ok(opened.into_iter().map(|(_, scan)| scan).collect())
    }
}

impl From<Box<dyn Source + Send>> for Scan {
    fn from(source: Box<dyn Source + Send>) -> Self {
        Self(ScanKind::Other(source))
    }
}
