//! Whether a statement gives the same rows on each of several connections, judged by its plan, which opens up views.

use std::collections::BTreeSet;

use ladle_core::Result;
use serde_json::Value;

use super::connection::Connection;
use super::sql::literal;

/// A plan with any other step gives other rows or another order when run per range, or is computed whole each time.
const ROW_WISE_STEPS: [&str; 11] = [
    "Seq Scan",
    "Index Scan",
    "Index Only Scan",
    "Bitmap Heap Scan",
    "Append",
    "Result",
    "Gather",
    "Nested Loop",
    "Hash Join",
    "Merge Join",
    "Subquery Scan",
];
/// These may pick or number other rows each time, wherever they are.
const UNSTEADY_STEPS: [&str; 5] = ["Limit", "WindowAgg", "Unique", "Sample Scan", "Foreign Scan"];
/// The server calls these stable, but each connection has its own answer.
const PER_CONNECTION: &str = "'now', 'age', 'transaction_timestamp', 'statement_timestamp', 'pg_backend_pid', \
    'inet_client_port', 'txid_current', 'pg_current_xact_id'";
const CLOCK_WORDS: [&str; 7] =
    ["current_date", "current_time", "localtime", "'now'", "'today'", "'yesterday'", "'tomorrow'"];

fn inputs(plan: &Value) -> impl Iterator<Item = &Value> {
    plan["Plans"].as_array().into_iter().flatten()
}

pub fn has_step(plan: &Value, steps: &[&str]) -> bool {
    steps.contains(&plan["Node Type"].as_str().unwrap_or_default()) || inputs(plan).any(|input| has_step(input, steps))
}

pub fn uses_index(plan: &Value) -> bool {
    plan.get("Index Name").is_some() || inputs(plan).any(uses_index)
}

/// Below a join, any steady step may prepare one side.
fn is_row_wise(plan: &Value) -> bool {
    let step = plan["Node Type"].as_str().unwrap_or_default();
    let is_join = plan.get("Join Type").is_some() || step == "Bitmap Heap Scan";
    ROW_WISE_STEPS.contains(&step) && (is_join || inputs(plan).all(is_row_wise))
}

pub fn can_be_split(connection: &Connection, plan: &Value) -> Result<bool> {
    Ok(is_row_wise(plan) && !has_step(plan, &UNSTEADY_STEPS) && !has_volatile_call(connection, expressions(plan))?)
}

fn expressions(plan: &Value) -> String {
    match plan {
        Value::String(text) => format!("{text}\n"),
        Value::Array(parts) => parts.iter().map(expressions).collect(),
        Value::Object(parts) => parts.values().map(expressions).collect(),
        _ => String::new(),
    }
}

/// The names before a parenthesis, and the operators.
fn calls(sql: &str) -> impl Iterator<Item = String> {
    let names = sql.match_indices('(').filter_map(|(at, _)| match sql[..at].trim_end().strip_suffix('"') {
        Some(quoted) => quoted.rsplit('"').next().map(str::to_owned),
        None => {
            let is_name = |own: char| own.is_alphanumeric() || "_$".contains(own);
            sql[..at].trim_end().rsplit(|own| !is_name(own)).next().map(str::to_ascii_lowercase)
        }
    });
    names.chain(sql.split(|own| !"+-*/<>=~!@#%^&|`?".contains(own)).map(str::to_owned)).filter(|name| !name.is_empty())
}

/// Each word that could name a view. Those in strings count, since a function may run them.
fn words(sql: &str) -> impl Iterator<Item = String> {
    let plain = sql.split(|own: char| !own.is_alphanumeric() && !"_$".contains(own)).map(str::to_ascii_lowercase);
    plain.chain(sql.split('"').filter(|name| name.len() < 64).map(str::to_owned))
}

fn any_of(names: impl Iterator<Item = String>, seen: &mut BTreeSet<String>) -> Option<String> {
    let names: Vec<String> = names.filter(|name| seen.insert(name.clone())).map(|name| literal(&name)).collect();
    (!names.is_empty()).then(|| format!("ANY (ARRAY[{}]::name[])", names.join(", ")))
}

/// The text, and that of the views which it names, and so on down.
fn with_views(connection: &Connection, mut sql: String, seen: &mut BTreeSet<String>) -> Result<String> {
    while let Some(names) = any_of(words(&sql), seen) {
        // Showing a view locks its tables, which would then pass for tables that were read.
        sql.extend(connection.values(&format!(
            "SAVEPOINT showing; SELECT pg_get_viewdef(oid) FROM pg_class WHERE relname = {names} AND relkind = 'v' \
             AND oid >= 16384; ROLLBACK TO showing; RELEASE showing"
        ))?);
    }
    Ok(sql)
}

/// A function that is declared stable may still read the clock or draw random numbers,
/// so the text of the site's own is read too,
/// with its views. Waiting changes no answer.
fn has_volatile_call(connection: &Connection, mut sql: String) -> Result<bool> {
    let (mut seen, mut seen_words) = (BTreeSet::new(), BTreeSet::from([String::new()]));
    loop {
        let lowered = sql.to_ascii_lowercase();
        if CLOCK_WORDS.iter().any(|word| lowered.contains(word)) {
            return Ok(true);
        }
        let Some(names) = any_of(calls(&sql), &mut seen) else { return Ok(false) };
        let functions = connection.query(&format!(
            "SELECT proname IN ({PER_CONNECTION}) OR provolatile = 'v' AND proname !~ '^pg_(sleep|advisory)', \
             CASE WHEN oid >= 16384 AND prokind = 'f' AND prolang NOT IN (SELECT oid FROM pg_language \
             WHERE lanname IN ('c', 'internal')) THEN pg_get_functiondef(oid) END FROM pg_proc WHERE oid IN \
             (SELECT oid FROM pg_proc WHERE proname = {names} \
             UNION SELECT oprcode FROM pg_operator WHERE oprname = {names} AND oid >= 16384)"
        ))?;
        if functions.iter().any(|row| row[0].as_deref() == Some("t")) {
            return Ok(true);
        }
        let bodies = functions.into_iter().filter_map(|mut row| row.pop()?).collect();
        sql = with_views(connection, bodies, &mut seen_words)?;
    }
}
