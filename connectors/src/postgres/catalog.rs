//! What the server knows of its tables.

use std::collections::BTreeSet;

use ladle_engine::{Error, Result};

use super::connection::Connection;
use super::sql::{literal, quote};
use crate::database::Comments;

/// Those of the first schema on the path, without the partitions of others.
pub const TABLES: &str = "SELECT relname FROM pg_class WHERE relnamespace = (SELECT oid FROM pg_namespace \
    WHERE nspname = current_schema()) AND relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition";

pub struct Table {
    oid: String,
    /// As SQL names it.
    pub name: String,
    /// The columns of its primary key, in its order.
    pub key: Vec<String>,
}

impl Table {
    /// By its exact name, as in Sqoop, and else as SQL would read the name.
    pub fn find(connection: &Connection, typed: &str) -> Result<Self> {
        let look_up =
            |name: &str| connection.values(&format!("SELECT own::oid, own FROM to_regclass({}) AS own", literal(name)));
        let exact_parts = typed.split('.').map(quote).collect::<Vec<_>>().join(".");
        let is_plain = typed.split('.').count() <= 2 && typed.split('.').all(|part| !part.is_empty());
        let is_sql = is_plain
            && (typed.starts_with('"') || typed.chars().all(|own| own.is_alphanumeric() || "_.$\"".contains(own)));
        let spellings = [Some(quote(typed)), is_plain.then_some(exact_parts), is_sql.then(|| typed.into())];
        for spelling in spellings.into_iter().flatten() {
            if let Ok([oid, name]) = <[String; 2]>::try_from(look_up(&spelling)?) {
                let key = connection.values(&format!(
                    "SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS part(number, place), pg_attribute \
                     WHERE conrelid = {oid} AND contype = 'p' AND attrelid = {oid} AND attnum = number ORDER BY place"
                ))?;
                return Ok(Self { oid, name, key });
            }
        }
        let path = connection.values("SHOW search_path")?.concat();
        Err(Error::usage(format!(
            "there is no table {typed} in the schemas {path}; another is named by -- --schema NAME"
        )))
    }

    /// The table and all that inherit from it or partition it, as `own`.
    fn family(&self) -> String {
        format!(
            "(WITH RECURSIVE family(member) AS (SELECT {}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family \
             ON inhparent = member) SELECT member FROM family) AS family JOIN pg_class AS own ON own.oid = member",
            self.oid
        )
    }

    /// The pages of the largest of its parts and of all, unless some of its rows are not in this server's pages, or
    /// only some columns are granted, which the page of a row is not among.
    pub fn pages(&self, connection: &Connection) -> Result<Option<[u64; 2]>> {
        let pages = "pg_relation_size(own.oid) / current_setting('block_size')::int";
        let sizes = connection.values(&format!(
            "SELECT max({pages}), sum({pages}) FROM {} HAVING bool_and(relkind IN ('r', 'p', 'm')) AND has_table_privilege({}, 'SELECT')",
 self.family(), self.oid
        ))?;
        Ok(sizes.iter().filter_map(|size| size.parse().ok()).collect::<Vec<_>>().try_into().ok())
    }

    /// COPY cannot fill a view or a table with row security, and goes round a table's rules.
    pub fn takes_copy(&self, connection: &Connection) -> Result<bool> {
        let oid = &self.oid;
        let plain =
            format!("SELECT 1 FROM pg_class WHERE oid = {oid} AND NOT relhasrules AND NOT row_security_active(oid)");
        Ok(!connection.query(&plain)?.is_empty())
    }

    pub fn generated_columns(&self, connection: &Connection) -> Result<Vec<String>> {
        connection
            .values(&format!("SELECT attname FROM pg_attribute WHERE attrelid = {} AND attgenerated <> ''", self.oid))
    }

    pub fn comments(&self, connection: &Connection) -> Result<Comments> {
        let Self { oid, .. } = self;
        let columns = connection.values(&format!(
            "SELECT attname, description FROM pg_attribute JOIN pg_description ON objoid = attrelid AND objsubid = attnum \
             AND classoid = 'pg_class'::regclass WHERE attrelid = {oid}"
        ))?;
        Ok(Comments {
            table: connection.values(&format!("SELECT obj_description({oid}, 'pg_class')"))?.concat(),
            columns: columns.as_chunks().0.iter().cloned().map(|[name, comment]| (name, comment)).collect(),
        })
    }
}

/// To an earlier snapshot, a table that was truncated, rewritten or replaced looks empty. This checks all that the
/// connection has locked, which are those behind views too. A new partition is no fault.
pub fn require_unchanged_tables(connection: &Connection) -> Result<()> {
    let changed = connection.values(
        "SELECT relation::regclass FROM pg_locks LEFT JOIN pg_class AS own ON own.oid = relation \
         WHERE pid = pg_backend_pid() AND relation >= 16384 AND CASE WHEN own.oid IS NULL \
         THEN (pg_identify_object('pg_class'::regclass, relation, 0)).type IN ('table', 'materialized view') \
         AND coalesce(pg_partition_root(relation) = relation, true) \
         ELSE relkind IN ('r', 'm') AND relfilenode <> pg_relation_filenode(own.oid) END",
    )?;
    changed.first().map_or(Ok(()), |name| {
        Err(Error::data(format!("{name} was truncated or rewritten after the snapshot began; run the job again")))
    })
}

/// Whether a plan calls what may answer otherwise on another connection, also within a view.
pub fn has_volatile_call(connection: &Connection, plan: &str) -> Result<bool> {
    let name_before = |(at, _)| {
        plan[..at].trim_end_matches(['"', '\\']).rsplit(|own: char| !own.is_alphanumeric() && own != '_').next()
    };
    let calls: BTreeSet<String> = plan.match_indices('(').filter_map(name_before).map(literal).collect();
    let volatile = format!(
        "SELECT 1 FROM pg_proc WHERE proname = ANY (ARRAY[{}]::name[]) \
         AND (provolatile = 'v' OR proname IN ('now', 'age', 'transaction_timestamp', 'statement_timestamp'))",
        Vec::from_iter(calls).join(", ")
    );
    Ok(["CURRENT_DATE", "CURRENT_TIME", "LOCALTIME"].iter().any(|word| plan.contains(word))
        || !connection.query(&volatile)?.is_empty())
}
