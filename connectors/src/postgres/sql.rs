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
