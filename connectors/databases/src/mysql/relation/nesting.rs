//! Putting the user's query inside one of ladle's, which asks for each column in the way that keeps it exact.

use ladle_core::Result;

use super::Relation;
use crate::database::Lexicon::MySql;
use crate::mysql::columns::Layout;
use crate::mysql::connection::Connection;
use crate::mysql::sql::{parenthesized, quote};
use crate::mysql::wire::unless_refused;

/// Only an outermost SELECT may have these. They change no row.
const OUTER_HINTS: [&str; 5] =
    ["SQL_NO_CACHE", "SQL_CACHE", "SQL_BUFFER_RESULT", "SQL_CALC_FOUND_ROWS", "HIGH_PRIORITY"];
/// The other words that may stand between SELECT and its columns.
const MODIFIERS: [&str; 7] =
    ["SELECT", "ALL", "DISTINCT", "DISTINCTROW", "STRAIGHT_JOIN", "SQL_SMALL_RESULT", "SQL_BIG_RESULT"];

/// The query in parentheses, fit to be a table.
pub fn nested(connection: &Connection, query: &str) -> String {
    let (mut inner, mut follows_select) = (query.to_owned(), false);
    for word in MySql.words(query) {
        let is_among = |words: &[&str]| !word.is_quoted && words.contains(&&*word.text.to_ascii_uppercase());
        let is_version = query[..word.place.start].ends_with("/*!") && word.text.parse::<u32>().is_ok();
        if follows_select && is_among(&OUTER_HINTS) {
            inner.replace_range(word.place.clone(), &" ".repeat(word.place.len()));
        } else if !is_version {
            follows_select = is_among(&MODIFIERS);
        }
    }
    // MariaDB keeps a derived table's order only with a limit.
    if connection.peer.is_mariadb
        && MySql.has_keyword(query, &["ORDER"])
        && !MySql.has_keyword(query, &["LIMIT", "FETCH"])
    {
        inner += &format!("\nLIMIT {}", u64::MAX);
    }
    parenthesized(&inner)
}

impl Relation {
    pub fn select_as(&mut self, connection: &mut Connection, layout: &Layout) -> Result<()> {
        self.scan.select_list = layout.select_list(self.columns.iter().map(|column| quote(&column.name_str())));
        let Some(query) = self.scan.verbatim.take_if(|_| !layout.fetches_as_is()) else { return Ok(()) };
        let Err(refusal) = unless_refused(connection.describe(&self.scan.select(&[])))? else { return Ok(()) };
        // A derived table's names may neither repeat nor be long, but WITH can give the columns others.
        let names: Vec<String> = (0..self.columns.len()).map(|index| format!("c{index}")).collect();
        let renamed = format!(
            "WITH ladle_rows ({}) AS {} SELECT {} FROM ladle_rows",
            names.join(", "),
            nested(connection, &query),
            layout.select_list(names.iter().cloned())
        );
        if unless_refused(connection.describe(&renamed))?.is_ok() {
            self.scan.verbatim = Some(renamed);
        } else if layout.only_checks_text() {
            log::warn!(
                "A character that the server cannot convert would arrive as ?, since the query cannot be a subquery: \
                 {refusal}"
            );
            self.scan.verbatim = Some(query);
        } else {
            return Err(refusal.context("to be read exactly, the query must be valid as a subquery"));
        }
        Ok(())
    }
}
