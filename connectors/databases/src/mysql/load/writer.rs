//! Sending one connection's rows, and finding the very row that the server objects to.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use arrow_array::RecordBatch;
use jiff::tz::TimeZone;
use ladle_core::{Error, ErrorKind, Job, Result, Tally, quoted};
use ladle_values::Spelling;
use ladle_values::build::as_bytes;
use ladle_values::lines::LineWriter;
use ladle_values::spell::Speller;

use super::sink::LoadPlan;
use super::statement::{Action, MOST_UNION_ROWS, Statements};
use crate::mysql::connection::{Connection, Outcome};
use crate::mysql::server_error::{has_code, server_error};
use crate::mysql::sql::{quote, text_literal};

/// A statement that fails is tried again in this many pieces, down to single rows.
const PIECES: usize = 16;
/// Warnings about the statement, not its values: deprecated syntax, no rows for a trigger's SELECT, the binary log,
/// and a trigger that writes to another engine.
const HARMLESS_WARNINGS: [u16; 6] = [1287, 1329, 1592, 1681, 1820, 6414];
/// Errors that a row's own values cause. Any other, such as a missing privilege, would only repeat for every row.
const ROW_ERRORS: [u16; 36] = [
    1022, 1048, 1062, 1118, 1169, 1216, 1217, 1261, 1262, 1263, 1264, 1265, 1292, 1299, 1300, 1301, 1365, 1366, 1367,
    1369, 1406, 1416, 1451, 1452, 1526, 1586, 1644, 1690, 1748, 3140, 3157, 3643, 3819, 3854, 3988, 4025,
];
/// Texts of two character sets cannot be joined or compared. Where a key's set lacks a character, that is all that is said.
const MIXED_CHARACTER_SETS: [u16; 3] = [1267, 1270, 1271];
/// The errors by which other server versions report a text that cannot be converted.
const UNCONVERTED: [u16; 3] = [1366, 3854, 3988];
/// The errors by which servers and proxies say that `LOAD DATA LOCAL` is unknown, turned off or not supported.
const LOAD_DATA_REFUSED: [u16; 5] = [1047, 1148, 1235, 3948, 4166];

/// The server's first warning about the values of the last statement, as an error.
pub fn first_warning(connection: &mut Connection, outcome: &Outcome) -> Result<Option<Error>> {
    if outcome.warnings == 0 {
        return Ok(None);
    }
    let listed = connection.query("SHOW WARNINGS")?;
    let mut warnings =
        listed.iter().filter_map(|row| Some((row.get(1)?.as_ref()?.parse().ok()?, row.get(2)?.as_ref()?)));
    let first = warnings
        .find(|(code, _)| !HARMLESS_WARNINGS.contains(code))
        .map(|(code, message)| server_error(code, message))
        .map(|warning| Error::data(warning.to_string()).with_cause(warning));
    Ok(first.or_else(|| {
        (listed.len() < outcome.warnings.into()).then(|| Error::data("the server gave more warnings than it lists"))
    }))
}

/// Sends batches through one connection, and narrows a refused statement down to the row that caused it.
pub struct Loader<'a> {
    pub connection: &'a mut Connection,
    pub plan: &'a LoadPlan,
    statements: &'a Statements,
    pub line_writer: &'a mut LineWriter,
    pub job: &'a Job,
    pub speller: Speller,
}

impl<'a> Loader<'a> {
    pub fn new(
        connection: &'a mut Connection,
        plan: &'a LoadPlan,
        line_writer: &'a mut LineWriter,
        job: &'a Job,
    ) -> Self {
        Self {
            connection,
            plan,
            statements: plan.copy.as_ref().unwrap_or(&plan.statements),
            line_writer,
            job,
            speller: Speller { spelling: Spelling::MySql, zone: plan.checker.session_zone.clone() },
        }
    }

    /// Sends checked rows. Those that the session's zone cannot spell are sent in UTC.
    pub fn load(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.statements.inserts && self.plan.copy.is_none() {
            for (column, values) in self.plan.checker.columns.iter().zip(batch.columns()) {
                column.sequence.iter().try_for_each(|sequence| sequence.advance(self.connection, values))?;
            }
        }
        let mut start = 0;
        for run in self.plan.checker.rows_needing_utc(batch).chunk_by(|a, b| a == b) {
            if run[0] {
                self.connection.query("SET @ladle_zone = @@time_zone, time_zone = '+00:00'")?;
                self.speller.zone = TimeZone::UTC;
            }
            self.load_in_pieces(&batch.slice(start, run.len()), self.most_rows(batch), true)?;
            if run[0] {
                self.connection.query("SET time_zone = @ladle_zone")?;
                self.speller.zone = self.plan.checker.session_zone.clone();
            }
            start += run.len();
        }
        Ok(())
    }

    fn most_rows(&self, batch: &RecordBatch) -> usize {
        match self.statements.action {
            // A failed statement's rows would stay, so it could not be tried again.
            _ if (!self.statements.can_roll_back || self.statements.has_lasting_triggers)
                && self.job.allows_rejects() =>
            {
                1
            }
            Action::Insert { .. } => batch.num_rows(),
            Action::Update { .. } => MOST_UNION_ROWS,
            Action::Call => 1,
        }
    }

    fn load_in_pieces(&mut self, batch: &RecordBatch, rows: usize, is_first_try: bool) -> Result<()> {
        for start in (0..batch.num_rows()).step_by(rows) {
            self.job.check()?;
            let piece = batch.slice(start, rows.min(batch.num_rows() - start));
            let refusal = match self.attempt(&piece, is_first_try) {
                Ok(Attempt::Done) => continue,
                Ok(Attempt::Split(pieces)) => {
                    self.load_in_pieces(&piece, piece.num_rows().div_ceil(pieces), is_first_try)?;
                    continue;
                }
                Err(error) if let Some(column) = self.foreign_text(&error, &piece) => {
                    Error::data(format!("the character set of column '{column}' lacks one of its characters"))
                }
                Err(error) if is_about_a_row(&error) => error,
                Err(error) => return Err(error),
            };
            let undone = self.statements.can_roll_back.then(|| self.connection.change(b"ROLLBACK TO ladle", None));
            let may_repeat = match undone {
                // A procedure may have ended the transaction, and the refusal is then the thing to report.
                Some(Err(_)) => return Err(refusal.at_row(0).locate(|row| ladle_core::describe_row(&piece, row))),
                // The server warns if a trigger's changes stay.
                Some(Ok(outcome)) => outcome.warnings == 0,
                None => false,
            };
            if !may_repeat && piece.num_rows() > 1 {
                return Err(refusal.context(format!(
                    "among the {} rows from {}",
                    piece.num_rows(),
                    ladle_core::describe_row(&piece, 0)
                )));
            }
            if piece.num_rows() > 1 {
                self.load_in_pieces(&piece, piece.num_rows().div_ceil(PIECES), false)?;
            } else {
                self.job.reject(&piece, self.with_value(refusal, &piece).at_row(0))?;
                self.job.discount_rows(1);
            }
        }
        Ok(())
    }

    /// A second try uses INSERT, which stops at the first bad row and says more about it than LOAD DATA does.
    fn attempt(&mut self, rows: &RecordBatch, is_first_try: bool) -> Result<Attempt> {
        let statements = self.statements;
        let (table, columns, count) = (&statements.table, &statements.columns, rows.num_rows());
        if let Action::Insert { load_data: Some(sql), .. } = &statements.action
            && !self.plan.is_load_data_refused.load(Ordering::Relaxed)
        {
            let is_too_long_to_insert = count == 1 && row_bytes(rows) > statements.most_row_bytes / 2;
            if is_first_try || is_too_long_to_insert {
                let lines = statements.lines(rows, &self.speller, self.line_writer)?;
                self.connection.query("SAVEPOINT ladle")?;
                match self.change(sql.as_bytes(), Some(&lines)) {
                    Err(error) if has_code(&error, &LOAD_DATA_REFUSED) => {
                        log::info!("Loading by INSERT, since LOAD DATA LOCAL is refused: {error}");
                        self.plan.is_load_data_refused.store(true, Ordering::Relaxed);
                    }
                    loaded => return require_all(loaded?, count as u64).map(|()| Attempt::Done),
                }
            }
        }
        let is_union = matches!(statements.action, Action::Update { .. });
        let literals = statements.literals(
            rows,
            if is_union { " UNION ALL SELECT " } else { "),(" },
            &self.speller,
            self.line_writer,
        )?;
        if count > 1 && literals.len() > statements.most_bytes {
            return Ok(Attempt::Split(literals.len().div_ceil(statements.most_bytes)));
        }
        self.connection.query("SAVEPOINT ladle")?;
        let around = |head: String, tail: &str| [head.as_bytes(), &literals, tail.as_bytes()].concat();
        match &statements.action {
            Action::Insert { tail, .. } => require_all(
                self.change(&around(format!("INSERT INTO {table} ({columns}) VALUES ("), &format!("){tail}")), None)?,
                count as u64,
            )?,
            // A procedure's warnings are its own business.
            Action::Call => _ = self.connection.change(&around(format!("CALL {table}("), ")"), None)?,
            Action::Update { head: first, on, set, key, is_key_unique, inserts } => {
                let with_rows = |head: &str, tail: String| {
                    around(format!("{head} ({first} UNION ALL SELECT "), &format!(") AS v {tail}"))
                };
                let repeats =
                    format!("SUM({} IS NOT NULL) - COUNT(DISTINCT {})", key.join(" IS NOT NULL AND "), key.join(", "));
                if statements.has_lasting_triggers && count > 1 {
                    let found = with_rows(&format!("SELECT {repeats} FROM"), format!("HAVING {repeats} > 0"));
                    if !self.connection.query_bytes(&found)?.is_empty() {
                        return Ok(Attempt::Split(2));
                    }
                }
                let matched =
                    self.change(&with_rows(&format!("UPDATE {table} AS t JOIN"), format!("ON {on} SET {set}")), None)?;
                if *is_key_unique && matched == count as u64 {
                    return Ok(Attempt::Done);
                }
                let is_new = format!("NOT EXISTS (SELECT 1 FROM {table} AS t WHERE {on})");
                let counts = self
                    .connection
                    .query_bytes(&with_rows(&format!("SELECT {repeats}, SUM({is_new}) FROM"), String::new()))?;
                let counts: Vec<u64> =
                    counts.concat().iter().flatten().filter_map(|count| count.parse().ok()).collect();
                match counts[..] {
                    [0, 0] => {}
                    [0, new] if *inserts => require_all(
                        self.change(
                            &with_rows(
                                &format!("INSERT INTO {table} ({columns}) SELECT * FROM"),
                                format!("WHERE {is_new}"),
                            ),
                            None,
                        )?,
                        new,
                    )?,
                    [0, unmatched] => self.job.tally(Tally::Unmatched, "", unmatched),
                    // Of rows with one key the last must win, which takes statements of their own.
                    _ if count > 1 => return self.connection.query("ROLLBACK TO ladle").map(|_| Attempt::Split(2)),
                    _ => return Err(crate::mysql::wire::malformed()),
                }
            }
        }
        Ok(Attempt::Done)
    }

    /// Runs a statement for which a warning is an error, and returns the rows that it found.
    fn change(&mut self, sql: &[u8], stream: Option<&[u8]>) -> Result<u64> {
        if sql.len() >= self.statements.most_row_bytes {
            return Err(Error::data(format!(
                "the row takes {} bytes, which is more than the server's max_allowed_packet",
                sql.len()
            )));
        }
        let outcome = self.connection.change(sql, stream)?;
        first_warning(self.connection, &outcome)?.map_or(Ok(outcome.affected_rows), Err)
    }

    /// The column with a text that its character set lacks, if that is the cause of the error.
    fn foreign_text(&mut self, error: &Error, rows: &RecordBatch) -> Option<&'a str> {
        let names_no_column = || {
            let message = error.to_string();
            let is_unconverted = |code: &u16| message.ends_with(&server_error(*code, "").to_string());
            UNCONVERTED.iter().any(is_unconverted) && !message.contains("olumn")
        };
        // An error that names no column is known to be about a row, so asking can wait until that row is found.
        let may_be_cause = has_code(error, &MIXED_CHARACTER_SETS) || (rows.num_rows() == 1 && names_no_column());
        let mut columns = self.plan.checker.columns.iter().zip(rows.columns()).filter(|_| may_be_cause);
        let (column, _) = columns.find(|(column, array)| {
            let (Some((charset, _)), Some(cells)) = (column.collation.split_once('_'), as_bytes(array)) else {
                return false;
            };
            let characters: BTreeSet<char> =
                cells.iter().flatten().flat_map(str::from_utf8).flat_map(str::chars).collect();
            let text = text_literal(&characters.into_iter().collect::<String>());
            let kept = format!("CONVERT(CONVERT({text} USING {}) USING utf8mb4)", quote(charset));
            let changed = self.connection.query(&format!("SELECT 1 FROM DUAL WHERE HEX({kept}) <> HEX({text})"));
            changed.is_ok_and(|rows| !rows.is_empty())
        })?;
        Some(column.field.name())
    }

    /// Adds the value of the column that the server names, and drops its row number, which counts from our statement.
    fn with_value(&self, refusal: Error, row: &RecordBatch) -> Error {
        let message = refusal.to_string().replace(" at row 1", "");
        let is_named = |name: &str| {
            [
                format!("olumn '{name}'"),
                format!(".{name}'"),
                format!(".`{name}`"),
                format!(".{name}`"),
                format!("(`{name}`) REF"),
            ]
            .iter()
            .any(|form| message.contains(form))
        };
        let named = row.schema_ref().fields().iter().zip(row.columns()).find(|(field, _)| is_named(field.name()));
        let value = named.and_then(|(field, array)| {
            Some((field.name(), quoted(self.speller.spell(array, field).ok()?.iter().next()??)))
        });
        Error::data(value.map_or(message.clone(), |(name, value)| {
            format!("column {name} holds {value}, which the server refuses: {message}")
        }))
        .with_cause(refusal)
    }
}

enum Attempt {
    Done,
    /// Nothing was changed, and the rows must go in this many statements.
    Split(usize),
}

/// Fails if the server skipped a row. Its count may be higher than `sent`, since an upsert counts a changed row twice.
fn require_all(affected: u64, sent: u64) -> Result<()> {
    if affected < sent { Err(Error::data("the server skipped the row")) } else { Ok(()) }
}

fn is_about_a_row(error: &Error) -> bool {
    error.kind() == ErrorKind::Data || has_code(error, &ROW_ERRORS)
}

fn row_bytes(row: &RecordBatch) -> usize {
    row.columns().iter().filter_map(|array| as_bytes(array)).map(|cells| cells.value(0).len()).sum()
}
