//! The scans of a query, started together so that those of one server can share a snapshot.

use std::any::Any;

use crate::{Job, Partition, Result, Source};

/// One reading of a [`Table`](crate::Table) that has not started yet.
pub enum Scan {
    Alone(Box<dyn Source + Send>),
    Joint(Box<dyn JointScan>),
}

/// A scan that gets its snapshot as it starts, and so must start with the others that are to share it.
pub trait JointScan: Source + Send + Any {
    fn can_start_with(&self, other: &dyn JointScan) -> bool;

    /// Starts this scan and `others` in one snapshot. All must pass `can_start_with`. This scan is first in the result.
    fn start_with(self: Box<Self>, others: Vec<Box<dyn JointScan>>, parts: usize, job: &Job) -> Result<Vec<OpenScan>>;
}

/// The partitions of one scan.
pub struct OpenScan {
    pub partitions: Vec<Box<dyn Partition>>,
    /// Whether it shares its connection with other scans, and so holds them up until it has been read to its end.
    pub shares_connection: bool,
}

impl Scan {
    pub fn new(source: impl Source + Send + 'static) -> Self {
        Self::Alone(Box::new(source))
    }

    pub fn source(&mut self) -> &mut dyn Source {
        match self {
            Self::Alone(source) => source.as_mut(),
            Self::Joint(source) => source.as_mut(),
        }
    }

    pub fn into_source(self) -> Box<dyn Source + Send> {
        match self {
            Self::Alone(source) => source,
            Self::Joint(source) => source,
        }
    }

    /// Starts the scans so that those of one server share a snapshot. The results are in the order of `scans`.
    pub fn open_together(scans: Vec<Self>, parts: usize, job: &Job) -> Result<Vec<OpenScan>> {
        let (mut opened, mut groups) = (Vec::new(), Vec::<(Vec<usize>, Vec<Box<dyn JointScan>>)>::new());
        for (index, scan) in scans.into_iter().enumerate() {
            match scan {
                Self::Alone(source) => {
                    opened.push((index, OpenScan { partitions: source.open(parts, job)?, shares_connection: false }))
                }
                Self::Joint(scan) => match groups.iter_mut().find(|(_, others)| others[0].can_start_with(&*scan)) {
                    Some((indices, others)) => {
                        indices.push(index);
                        others.push(scan);
                    }
                    None => groups.push((vec![index], vec![scan])),
                },
            }
        }
        for (indices, mut others) in groups {
            opened.extend(indices.into_iter().zip(others.remove(0).start_with(others, parts, job)?));
        }
        opened.sort_by_key(|(index, _)| *index);
        Ok(opened.into_iter().map(|(_, scan)| scan).collect())
    }
}
