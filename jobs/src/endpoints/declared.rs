//! The columns that a user declares for a source which does not state its own.

use arrow_schema::Field;
use ladle_databases::mysql::declared_field;
use ladle_lake::hbase::Declared;

/// The parts between commas that stand in no parentheses.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.split(move |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    })
}

/// Columns as in CREATE TABLE: `id INT, price DECIMAL(8,2)`.
pub fn columns(text: &str) -> Result<Vec<Field>, String> {
    let column = |column: &str| {
        let column = column.trim();
        let (name, declaration) = column
            .strip_prefix('`')
            .map_or(column.split_once(' '), |rest| rest.split_once('`'))
            .unwrap_or((column, "text"));
        declared_field(name, declaration.trim())
            .filter(|_| !name.is_empty())
            .ok_or(format!("{column:?} is not a name and one of MySQL's types"))
    };
    items(text).map(column).collect()
}

/// The same for HBase, where a column may end in `BYTES`, and then in `AS name`.
pub fn hbase_columns(text: &str) -> Result<Vec<Declared>, String> {
    let column = |item: &str| {
        let lowered = item.to_ascii_lowercase();
        let end = lowered.rfind(" as ").filter(|at| !item[*at..].contains(':')).unwrap_or(item.len());
        let alias = item.get(end + 4..).map(|alias| alias.trim().trim_matches('`').to_owned());
        let typed = lowered[..end].trim_end().strip_suffix(" bytes");
        Ok((columns(&item[..typed.map_or(end, str::len)])?.remove(0), typed.is_some(), alias))
    };
    items(text).map(column).collect::<Result<_, _>>().map(Declared::list)
}
