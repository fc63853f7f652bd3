//! Which texts of a column PostgreSQL takes for the same, by its type and collation.

use std::sync::Arc;

use ladle_core::{Equality, Job, Result};

use super::Postgres;
use super::sql::literal;
use crate::database::{ReadOptions, Selection};

pub fn equality(database: &Postgres, selection: &Selection, column: &str, job: &Job) -> Result<Option<Equality>> {
    let source = database.open(selection, &ReadOptions::default(), job)?;
    let Some((_, name)) = source.relation.columns().find(|(own, _)| own.name() == column) else { return Ok(None) };
    // COALESCE makes a domain its base type. Servers before 12 have no column `collisdeterministic`.
    let described = source.connection.values(&format!(
        "SELECT (SELECT typname::text FROM pg_type WHERE oid = pg_typeof(COALESCE(own, NULL))), \
         COALESCE((SELECT max(whole_name) FROM pg_collation AS listed, \
           concat(collnamespace::regnamespace, '.', quote_ident(collname)) AS whole_name \
           WHERE pg_collation_for(own::text) COLLATE \"C\" IN (quote_ident(collname), whole_name) \
           AND to_jsonb(listed) ->> 'collisdeterministic' = 'false'), '') \
         FROM (SELECT ({}) AS own) AS sample",
        source.relation.statement(name, Some("FALSE"))
    ))?;
    let [type_name, loose_collation] = &described[..] else { return Ok(None) };
    let form = match (type_name.as_str(), loose_collation.as_str()) {
        ("numeric" | "money", _) => return Ok(Some(Equality::Digits)),
        ("bpchar", "") => return Ok(Some(Equality::Ascii { ignores_case: false, ignores_trailing_spaces: true })),
        ("citext", _) => "lower(own)".into(),
        ("interval", _) => "justify_interval(own::interval)::text".into(),
        (_, "") => return Ok(None),
        (type_name, collation) => {
            let text = format!("{} COLLATE {collation}", if type_name == "bpchar" { "rtrim(own)" } else { "own" });
            format!("concat(hashtextextended({text}, 1), ' ', hashtextextended({text}, 2))")
        }
    };
    let (database, job) = (database.clone(), job.clone());
    Ok(Some(Equality::Asked(Arc::new(move |texts| {
        let texts = texts.iter().map(|text| literal(text)).collect::<Vec<_>>().join(",");
        let listed = format!("unnest(ARRAY[{texts}]::text[]) WITH ORDINALITY AS listed(own, place)");
        database.ask(&job)?.values(&format!("SELECT {form} FROM {listed} ORDER BY place"))
    }))))
}
