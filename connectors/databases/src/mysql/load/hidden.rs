//! What an account cannot see of a table, and must not take to be absent.

use ladle_core::Result;

use crate::database::Lexicon;
use crate::mysql::catalog::TableName;
use crate::mysql::connection::Connection;
use crate::mysql::sql::quote;
use crate::mysql::wire::unless_refused;

/// Whether the account has the TRIGGER privilege, without which a table seems to have no triggers. `SHOW GRANTS` is
/// asked because only it includes what roles give.
pub fn sees_triggers(connection: &mut Connection, table: &TableName) -> Result<bool> {
    let lines = unless_refused(connection.query("SHOW GRANTS"))?.unwrap_or_default();
    let grants: Vec<Grant> = lines.iter().flatten().flatten().filter_map(|line| Grant::parse(line)).collect();
    let database = table.database.as_deref().unwrap_or_default();
    let on_database =
        |grant: &&Grant| grant.table.is_none() && grant.database.as_ref().is_some_and(|own| is_like(database, own));
    let (revoked, granted): (Vec<&Grant>, Vec<&Grant>) =
        grants.iter().filter(on_database).partition(|grant| grant.is_revoked);
    let is_global = |grant: &Grant| grant.database.is_none() && !revoked.iter().any(|revoked| revoked.has_trigger);
    let is_own =
        |grant: &Grant| grant.database.as_deref() == Some(database) && grant.table.as_ref() == Some(&table.name);
    // Of several patterns that match the database, the server heeds only one.
    let by_database = granted.iter().any(|grant| grant.has_trigger)
        && granted.iter().all(|grant| granted.iter().any(|twin| twin.has_trigger && twin.database == grant.database));
    Ok(by_database || grants.iter().any(|grant| grant.has_trigger && (is_global(grant) || is_own(grant))))
}

/// A line such as ``GRANT SELECT, TRIGGER ON `shop`.* TO ...``. `None` stands for `*`.
struct Grant {
    is_revoked: bool,
    has_trigger: bool,
    database: Option<String>,
    table: Option<String>,
}

impl Grant {
    fn parse(line: &str) -> Option<Self> {
        let words = Lexicon::MySql.words(line);
        let find = |keywords: &[&str]| words.iter().position(|word| !word.is_quoted && keywords.contains(&&*word.text));
        let on = find(&["ON"])?;
        let names = words.get(on + 1..find(&["TO", "FROM"])?)?;
        let is_table = line[words[on].place.end..].trim_start().starts_with(['*', '`', '"']);
        is_table.then(|| Self {
            is_revoked: line.starts_with("REVOKE"),
            has_trigger: find(&["ALL", "TRIGGER"]).is_some_and(|at| at < on),
            database: names.first().map(|word| word.text.clone()),
            table: names.get(1).map(|word| word.text.clone()),
        })
    }
}

/// SQL's LIKE, by which a grant names databases.
fn is_like(name: &str, pattern: &str) -> bool {
    let (mut rest, mut pattern) = (name.chars(), pattern.chars());
    match pattern.next() {
        None => name.is_empty(),
        Some('%') => (0..=name.len()).any(|at| name.get(at..).is_some_and(|end| is_like(end, pattern.as_str()))),
        Some('_') => rest.next().is_some() && is_like(rest.as_str(), pattern.as_str()),
        Some(first) => {
            let wanted = if first == '\\' { pattern.next() } else { Some(first) };
            rest.next() == wanted && is_like(rest.as_str(), pattern.as_str())
        }
    }
}

/// Whether every table that a change would write to, also through a view or a trigger, has transactions. It is `None`
/// if the server does not say. The server notes this as it opens the tables, so a statement that changes no row is
/// enough.
pub fn can_roll_back(connection: &mut Connection, view: &str, column: &str, updates: bool) -> Result<Option<bool>> {
    if unless_refused(connection.query("SET session_track_transaction_info = 'STATE'"))?.is_err() {
        return Ok(None);
    }
    let nothing = match (quote(column), updates) {
        (column, true) => format!("UPDATE {view} SET {column} = {column} WHERE FALSE"),
        (column, false) => format!("INSERT INTO {view} ({column}) SELECT NULL FROM DUAL WHERE FALSE"),
    };
    connection.query("START TRANSACTION")?;
    let outcome = unless_refused(connection.change(nothing.as_bytes(), None))?;
    connection.query("ROLLBACK")?;
    connection.query("SET session_track_transaction_info = 'OFF'")?;
    // W stands for a write to a table with transactions, and w for one to a table without.
    Ok(outcome?.transaction_state.map(|state| state.contains(&b'W') && !state.contains(&b'w')))
}
