//! What the server knows of its tables.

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

    /// The pages of the largest of its parts and of all, unless some of its rows are not in this server's pages.
    pub fn pages(&self, connection: &Connection) -> Result<Option<[u64; 2]>> {
        let pages = "pg_relation_size(own.oid) / current_setting('block_size')::int";
        let sizes = connection.values(&format!(
            "SELECT max({pages}), sum({pages}) FROM {} HAVING bool_and(relkind IN ('r', 'p', 'm'))",
            self.family()
        ))?;
        Ok(sizes.iter().filter_map(|size| size.parse().ok()).collect::<Vec<_>>().try_into().ok())
    }

    /// To an earlier snapshot, a table that was truncated or rewritten looks empty. It must be locked by now.
    pub fn require_unchanged_storage(&self, connection: &Connection) -> Result<()> {
        match connection.query(&format!(
            "SELECT 1 FROM {} WHERE relfilenode NOT IN (0, pg_relation_filenode(own.oid))",
            self.family()
        ))?[..]
        {
            [] => Ok(()),
            _ => Err(Error::data(format!(
                "{} was truncated or rewritten after the snapshot began; run the job again",
                self.name
            ))),
        }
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
