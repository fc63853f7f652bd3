//! The closing lines of a job: Sqoop's, which schedulers search for, and then ladle's own.

use std::time::Instant;

use ladle_core::{Job, Tally};

pub struct Watch(Instant);

impl Watch {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    /// `verb` is Sqoop's word for what happened to the records.
    pub fn summarize(&self, job: &Job, logger: &str, verb: &str, outcome: &str) {
        let (rows, bytes, seconds) = (job.rows(), job.bytes() as f64, self.0.elapsed().as_secs_f64());
        log::info!(target: "mapreduce.Job", "Job job_local{}_0001 completed successfully", std::process::id());
        log::info!(target: "mapreduce.Job", "Map input records={rows}");
        log::info!(target: "mapreduce.Job", "Map output records={rows}");
        log::info!(target: logger, "Transferred {} in {} seconds ({}/sec)", size(bytes), number(seconds), size(bytes / seconds));
        log::info!(target: logger, "{verb} {rows} records.");
        self.conclude(job, outcome);
    }

    pub fn conclude(&self, job: &Job, outcome: &str) {
        log_tallies(job);
        log::info!("{outcome} in {:.2} s.", self.0.elapsed().as_secs_f64());
    }
}

/// Warns of each thing that the job did to values or rows without being asked.
pub fn log_tallies(job: &Job) {
    for ((tally, column), count) in job.tallies() {
        let what = match tally {
            Tally::Quoted => "put in double quotes, as in RFC 4180, so as not to be misread",
            Tally::ZeroDateAsNull => "all-zero dates, taken as NULL",
            Tally::ZeroDateRounded => "all-zero dates, taken as 0001-01-01",
            Tally::OffsetAppended => "written with an offset from UTC, since clocks went back",
            Tally::BlankRowSkipped => "had only delimiters, and were skipped",
            Tally::LineBreakEscaped => {
                "hold a line break, which Hive and Spark read back but Trino and Impala read as a letter; a Parquet \
                 table (--as-parquetfile) serves every reader"
            }
            Tally::WallTimeAsInstant => {
                "are wall times, which Hive reads as they are but Spark shifts unless its session's zone is UTC; an \
                 ORC table (--as-orcfile) serves every reader"
            }
            Tally::Unmatched => {
                "matched no row of the table, and changed nothing; --update-mode allowinsert inserts them"
            }
            Tally::Superseded => "were left out, as a newer row has the same key",
            Tally::NoCell => {
                "had only NULLs beside the row key, and so have no cell; -D sqoop.hbase.add.row.key=true keeps them"
            }
            Tally::Deleted => "were marked as deleted, and are not in the table",
            Tally::EarlierSnapshot => "are as an earlier run saw them, so this result spans more than one snapshot",
            Tally::LoadedBefore => "had been committed by an interrupted run",
        };
        match column.as_str() {
            "" => log::warn!("{count} row(s) {what}."),
            _ => log::warn!("Column {column}: {count} value(s) {what}."),
        }
    }
}

fn number(value: f64) -> String {
    format!("{value:.4}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn size(bytes: f64) -> String {
    let units = [("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10)];
    let (name, unit) = units.into_iter().find(|(_, unit)| bytes > f64::from(*unit)).unwrap_or(("bytes", 1));
    format!("{} {name}", number(bytes / f64::from(unit)))
}
