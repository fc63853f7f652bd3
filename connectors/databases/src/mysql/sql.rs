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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::database::Lexicon::MySql;

    #[test]
    fn a_quoted_name_is_one_word() {
        let mut random = fastrand::Rng::with_seed(7);
        let alphabet: Vec<char> = "a é'\"`\\#-/*!@\n".chars().collect();
        for _ in 0..20_000 {
            let text: String = (0..random.usize(1..12)).map(|_| random.choice(&alphabet).unwrap()).collect();
            assert_eq!(
                MySql.words(&quote(&text)).into_iter().map(|word| word.text).collect::<Vec<_>>(),
                [text.as_str()]
            );
            assert_eq!(unquote(&quote(&text)), text);
        }
    }
}
