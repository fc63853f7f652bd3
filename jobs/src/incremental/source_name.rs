//! The name under which a target keeps the mark of one source. Stored marks are found by it, so it never changes.

use ladle_core::pinned::{optional, quoted};
use ladle_core::{Job, Result, Stored};
use ladle_databases::database::{Database, Product, Rows, values_of};

/// `database` is the database's URL in its displayed form.
pub fn source_name(database: &str, rows: &Rows, column: &str) -> String {
    let rows = match rows {
        Rows::Table { name, filter, .. } => format!("{} {}", quoted(name), optional(filter.as_deref().map(quoted))),
        Rows::Query(query) => quoted(query),
    };
    ladle_core::digest(&format!("{database} {rows} {}", column.to_lowercase()))[..16].to_owned()
}

/// Returns what the target has stored for a source, and the names that the source's mark may have. A new mark is stored
/// under the first name.
///
/// If a PostgreSQL URL names no schema, each account may have its own default, so a schema other than `public` is part
/// of the name. Marks of version 1 were named without it, so that name is tried too.
pub fn stored_for(
    read_stored: &dyn Fn(&str) -> Result<Stored>,
    database: &Database,
    rows: &Rows,
    column: &str,
    job: &Job,
) -> Result<(Stored, Vec<String>)> {
    let url = database.to_string();
    let mut names = vec![source_name(&url, rows, column)];
    if database.product() == Product::Postgres && !url.contains("?currentSchema=") {
        let schemas = values_of(&**database, "SELECT nullif(current_schema(), 'public')", job)?;
        names.splice(..0, schemas.iter().map(|schema| source_name(&format!("{url} in {schema}"), rows, column)));
    }
    let mut stored = read_stored(&names[0])?;
    if let (None, Some(earlier)) = (&stored.checkpoint, names.get(1)) {
        stored.checkpoint = read_stored(earlier)?.checkpoint.filter(|mark| mark.version == 1);
    }
    Ok((stored, names))
}
