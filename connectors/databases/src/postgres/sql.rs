//! Writing names and values into PostgreSQL's SQL.

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn quoted_list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    names.into_iter().map(|name| quote(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// These columns of the row that is named `side`, as text. Every type can be compared that way.
pub fn row_text<T: AsRef<str>>(side: &str, names: &[T]) -> String {
    let cells: Vec<String> = names.iter().map(|name| format!("{side}.{}", quote(name.as_ref()))).collect();
    format!("ROW({})::text", cells.join(", "))
}

/// The condition that the rows `old` and `new` agree in these columns.
pub fn same_values<T: AsRef<str>>(names: &[T]) -> String {
    names.iter().map(|name| format!("old.{0} = new.{0}", quote(name.as_ref()))).collect::<Vec<_>>().join(" AND ")
}

/// A string literal that means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

/// The user's SQL in parentheses. The line break ends a trailing comment.
pub fn parenthesized(sql: &str) -> String {
    format!("({sql}{})", if sql.contains("--") { "\n" } else { "" })
}
