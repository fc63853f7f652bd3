//! Which row, if any, is to blame for a COPY that the server refused.

use ladle_core::Error;
use tokio_postgres::error::DbError;

use crate::postgres::server_error::translate;

/// The server's refusal as our error, which carries a row's index if that row caused it. `table` is the name that was
/// copied to, without its schema and quotes.
pub fn blame(cause: tokio_postgres::Error, table: &str, columns: &[&str], rows: usize) -> Error {
    let place = cause.as_db_error().and_then(|refusal| {
        let (line, column) = place(refusal.where_()?, table, columns)?;
        ((1..=rows).contains(&line) && is_caused_by_row(refusal, column.is_some())).then_some((line, column))
    });
    let error = translate(cause);
    let Some((line, column)) = place else { return error };
    column.into_iter().fold(error, |error, name| error.context(format!("column {name}"))).at_row(line - 1)
}

/// The server names the line that it had reached for any error, also for a lock, a deadlock or a full disk.
fn is_caused_by_row(refusal: &DbError, is_in_value: bool) -> bool {
    let code = refusal.code().code();
    match code.get(..2).unwrap_or_default() {
        // A sequence has run out.
        _ if code == "2200H" => false,
        // A bad value, a constraint, a view's check, a trigger's exception, or a value too large for an index.
        "22" | "23" | "44" | "P0" => true,
        _ if code == "54000" => true,
        "08" | "25" | "40" | "53" | "55" | "57" | "58" => false,
        // A type's parser and a trigger's RAISE may give any code.
        _ => is_in_value || refusal.routine() == Some("exec_stmt_raise"),
    }
}

/// Reads the line and column from a context such as `COPY orders, line 7, column price: "x"`. A server in another
/// language keeps only the names, the number and their order. Lines before that one come from a trigger, and lines
/// after it belong to the value.
fn place<'a>(context: &str, table: &str, columns: &[&'a str]) -> Option<(usize, Option<&'a str>)> {
    let rest = context.lines().find_map(|line| match line.strip_prefix("COPY ") {
        Some(rest) => rest.strip_prefix(table),
        None => line.strip_prefix(table).filter(|rest| rest.trim_start().starts_with(|own: char| !own.is_ascii())),
    })?;
    let rest = rest.trim_start_matches(|own: char| !own.is_ascii_digit());
    let (line, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let heading = rest.split([':', '：']).next().unwrap_or_default().trim_end();
    let column = columns.iter().filter(|name| heading.ends_with(**name)).max_by_key(|name| name.len());
    Some((line.parse().ok()?, column.copied()))
}

#[cfg(test)]
mod tests {
    use super::place;

    #[test]
    fn the_place_is_found_in_any_language_whatever_the_value_holds() {
        let forms = ["COPY t2, line #, column ab: \"", "COPY t2, Zeile #, Spalte ab: »", "t2のCOPY、行 #、列 ab: \""];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let line = random.usize(1..100_000);
            let value: String =
                (0..4).map(|_| random.choice(["\n", "COPY t2, line 1", "é", ": ", "b"]).unwrap()).collect();
            let context = random.choice(forms).unwrap().replace('#', &line.to_string()) + &value;
            assert_eq!(place(&context, "t2", &["b", "ab"]), Some((line, Some("ab"))));
        }
    }
}
