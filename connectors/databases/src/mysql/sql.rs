//! Writing names and values into SQL.

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The name without backticks that the user put around it.
pub fn unquote(name: &str) -> String {
    let inner = name.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    inner.map_or(name.to_owned(), |inner| inner.replace("``", "`"))
}

/// Hex means the same under every `sql_mode`.
pub fn text_literal(text: &str) -> String {
    format!("_utf8mb4 X'{}'", hex::encode_upper(text))
}

/// The user's SQL in parentheses. The line break ends a trailing comment.
pub fn parenthesized(sql: &str) -> String {
    let has_comment = sql.contains('#') || sql.contains("--");
    format!("({sql}{})", if has_comment { "\n" } else { "" })
}
