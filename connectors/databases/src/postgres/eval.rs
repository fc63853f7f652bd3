//! Running and committing SQL as the user wrote it.

use futures::TryStreamExt;
use ladle_core::{Error, Job, Result, Setting};
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::error::SqlState;

use super::activity::Backend;
use super::connection::{Connection, cells};
use super::options::Options;
use super::server_error::translate;
use super::settings::{self, Purpose};
use crate::database::{Answer, Answers, Lexicon};

/// The transaction holds the settings. Some statements cannot be in one, such as VACUUM or a procedure that commits.
pub fn eval(options: &Options, sql: &str, job: &Job, answer: Answers<'_>) -> Result<()> {
    let connection = Connection::open(options, Purpose::Eval, job)?;
    if !controls_transactions(sql) {
        let needs_none = [SqlState::ACTIVE_SQL_TRANSACTION, SqlState::INVALID_TRANSACTION_TERMINATION];
        match relay(&connection, sql, answer)? {
            Ok(()) => return connection.run("COMMIT"),
            Err(cause) if cause.code().is_some_and(|code| needs_none.contains(code)) => {}
            Err(cause) => return Err(translate(cause)),
        }
    }
    relay(&outside_transaction(connection, job)?, sql, answer)?.map_err(translate)
}

fn controls_transactions(sql: &str) -> bool {
    const CONTROLS: [&str; 6] = ["begin", "start", "commit", "end", "rollback", "abort"];
    let words = Lexicon::Standard.words(sql);
    // A semicolon in a string ends no statement, and a comment may lie after one that does.
    let ends_statement = |gap: &str| gap.contains(';') && (!gap.trim_end().ends_with('\'') || gap.contains("--"));
    let later = words.windows(2).filter(|pair| ends_statement(&sql[pair[0].place.end..pair[1].place.start]));
    let mut firsts = words.first().into_iter().chain(later.map(|pair| &pair[1]));
    firsts.any(|word| !word.is_quoted && CONTROLS.contains(&word.text.to_ascii_lowercase().as_str()))
}

/// Settings are safe only in a session that is this client's alone, which shows in that a login's switch reaches it.
fn outside_transaction(old: Connection, job: &Job) -> Result<Connection> {
    let (options, session) = (old.options.clone(), old.session.clone());
    drop(old);
    let mut marked = options.clone();
    marked.switches += " -c bytea_output=hex";
    let mut connection = Connection::open_bare(&marked, job)?;
    if connection.holds("(SELECT source = 'client' FROM pg_settings WHERE name = 'bytea_output')")? {
        connection.session = Some(Backend::after(&settings::chosen(&options, false), &connection)?);
    } else if options.search_path.is_some() || !options.switches.is_empty() || options.is_read_only {
        return Err(Error::usage(format!(
            "this SQL cannot run in one transaction, and outside of one a pooler cannot keep {}, currentSchema, \
             options or readOnly; leave those out and name the schemas in the SQL, or connect to the server itself",
            Setting("schema")
        )));
    } else {
        connection.session = session.map(Backend::lent);
    }
    Ok(connection)
}

/// The inner error is the server's.
fn relay(connection: &Connection, sql: &str, answer: Answers<'_>) -> Result<Result<(), tokio_postgres::Error>> {
    let mut messages = std::pin::pin!(connection.wait(connection.client.simple_query_raw(sql))?);
    let mut has_result = false;
    loop {
        match connection.watch(messages.try_next())? {
            Ok(Some(SimpleQueryMessage::RowDescription(columns))) => {
                has_result = true;
                let names: Vec<_> = columns.iter().map(|column| (column.name().to_owned(), usize::MAX)).collect();
                answer(Answer::Columns(&names))?
            }
            Ok(Some(SimpleQueryMessage::Row(row))) => answer(Answer::Row(&cells(&row)))?,
            Ok(Some(SimpleQueryMessage::CommandComplete(rows))) if !std::mem::take(&mut has_result) => {
                answer(Answer::Updated(rows))?
            }
            Ok(Some(_)) => {}
            end => return Ok(end.map(drop)),
        }
    }
}
