//! What lies behind views, as far as the account may see.

use ladle_core::Result;

use super::catalog::{self, TableName, TableStatus};
use super::connection::Connection;
use crate::database::Lexicon::MySql;

#[derive(Default)]
pub struct ViewDependencies {
    /// The base tables.
    pub tables: Vec<TableStatus>,
    /// Each view's name and definition, in the server's own spelling.
    pub views: Vec<(String, String)>,
    /// What cannot be seen, and the privilege that would show it.
    pub hidden: Option<String>,
}

impl ViewDependencies {
    /// Follows the views among `named` to any depth.
    pub fn find(connection: &mut Connection, named: &[TableStatus]) -> Result<Self> {
        let (mut behind, mut waiting) = (Self::default(), named.to_vec());
        let mut seen: Vec<TableName> = named.iter().map(|status| status.table.clone()).collect();
        while let Some(status) = waiting.pop() {
            if !status.is_view {
                behind.tables.push(status);
                continue;
            }
            let view = status.table;
            let sql = format!("SELECT VIEW_DEFINITION FROM information_schema.VIEWS WHERE {}", view.condition());
            let definition: String = connection.query(&sql)?.into_iter().flatten().flatten().collect();
            if definition.is_empty() {
                behind.hidden =
                    Some(format!("the view {} is hidden without `GRANT SHOW VIEW ON {}`", view.name, view.sql()));
            }
            for table in tables_of(&definition) {
                if !seen.contains(&table) {
                    match catalog::statuses(connection, &table.condition())?.pop() {
                        Some(status) => waiting.push(status),
                        None => {
                            behind.hidden = Some(format!(
                                "a table of the view {} is hidden without `GRANT SELECT ON {}`",
                                view.name,
                                table.sql()
                            ))
                        }
                    }
                    seen.push(table);
                }
            }
            behind.views.push((view.name, definition));
        }
        Ok(behind)
    }

    pub fn without_transactions(&self) -> Option<String> {
        let status = self.tables.iter().find(|status| !status.has_transactions)?;
        Some(format!("{} is a {} table, which has no transactions", status.table.name, status.engine))
    }
}

/// The server writes every table with its database, after `from` or `join`.
fn tables_of(definition: &str) -> Vec<TableName> {
    let words = MySql.words(definition);
    let is = |index: Option<usize>, keywords: &[&str]| {
        let word = index.map(|index| &words[index]);
        word.is_some_and(|word| !word.is_quoted && keywords.contains(&word.text.to_lowercase().as_str()))
    };
    let table_after = |index: usize| {
        let [database, name] = words.get(index + 1..)?.first_chunk()?;
        let is_qualified = database.is_quoted && &definition[database.place.end..name.place.start] == ".";
        let is_column = definition[name.place.end..].starts_with(['.', '('])
            || is(index.checked_sub(2), &["extract"])
            || is(index.checked_sub(1), &["both", "leading", "trailing", "trim"]);
        (is(Some(index), &["from", "join", "straight_join"]) && is_qualified && !is_column)
            .then(|| TableName { database: Some(database.text.clone()), name: name.text.clone() })
    };
    (0..words.len()).filter_map(table_after).collect()
}

/// The server puts a stored function's name in quotes, and never one of its own.
pub fn function_called_by(definition: &str) -> Option<String> {
    let mut words = MySql.words(definition).into_iter();
    words.find(|word| word.is_quoted && definition[word.place.end..].starts_with('(')).map(|word| word.text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mysql::sql::quote;

    #[test]
    fn a_table_of_any_name_is_found_and_no_column_is_taken_for_one() {
        let mut random = fastrand::Rng::with_seed(3);
        let alphabet: Vec<char> = "a é.`'(#\\".chars().collect();
        for _ in 0..2000 {
            let [database, name] = [(); 2]
                .map(|()| (0..random.usize(1..6)).map(|_| random.choice(&alphabet).unwrap()).collect::<String>());
            let (column, table) = (format!("`t`.{}", quote(&name)), TableName { database: Some(database), name });
            let definition =
                format!("select extract(day from {column}) AS `from` from ({0} `t` join {0} `u`)", table.sql());
            assert!(tables_of(&definition) == [table.clone(), table], "{definition}");
            assert_eq!(function_called_by(&definition), None);
        }
    }
}
