//! Writing names and values into PostgreSQL's SQL.

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn quoted_list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    names.into_iter().map(|name| quote(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// It means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

/// The user's SQL in parentheses. The line break ends a trailing comment.
pub fn parenthesized(sql: &str) -> String {
    format!("({sql}{})", if sql.contains("--") { "\n" } else { "" })
}

/// The query with each of Sqoop's `$CONDITIONS` that is outside a string replaced.
pub fn fill_conditions(sql: &str, condition: &str) -> String {
    let is_inside = |at: usize| {
        sql[..at].lines().flat_map(|line| line.split("--").next()).flat_map(|line| line.matches('\'')).count() % 2 == 1
    };
    let places = sql.rmatch_indices("$CONDITIONS").filter(|(at, _)| !is_inside(*at));
    places.fold(sql.to_owned(), |mut filled, (at, word)| {
        filled.replace_range(at..at + word.len(), &format!("({condition})"));
        filled
    })
}
