//! What the server knows of its tables.

use ladle_core::{Comments, Error, Result, Setting};

use super::connection::Connection;
use super::sql::{literal, quote};

/// The tables of the first schema on the path. A partition is among them only if no table there holds its rows.
const TABLES: &str = "FROM pg_class AS own WHERE relnamespace = (SELECT oid FROM pg_namespace \
    WHERE nspname = current_schema()) AND relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT (relispartition AND EXISTS (\
    WITH RECURSIVE line(member) AS (SELECT own.oid UNION SELECT inhparent FROM pg_inherits JOIN line \
    ON inhrelid = member) \
    SELECT FROM line JOIN pg_class AS above ON above.oid = member \
    WHERE member <> own.oid AND above.relnamespace = own.relnamespace))";

pub struct CatalogTable {
    pub oid: String,
    /// The table's name today, as SQL and with its schema.
    pub name: String,
    /// Its name in the snapshot, without its schema or quotes.
    pub bare_name: String,
    /// Whether it has had another name since the snapshot began.
    pub is_renamed: bool,
    /// The columns of its primary key, in its order.
    pub key: Vec<String>,
    /// Whether row security applies to this account, and yet shows it every row.
    pub is_open_to_all: bool,
    members: Members,
}

/// How a statement keeps to the tables that were part of this one in the snapshot. More can be attached at any time.
enum Members {
    /// The table has no partitions or children, and the statement says ONLY.
    Alone,
    Listed(String),
    /// It is a view, or the account may not see which table a row is in.
    Unchecked,
}

/// The table and all that inherit from it or partition it, as `own`, but for those that are `apart` and theirs.
pub fn family(roots: &str, apart: &[String]) -> String {
    format!(
        "(WITH RECURSIVE family(member) AS ({roots} UNION SELECT inhrelid FROM pg_inherits JOIN family \
         ON inhparent = member WHERE inhrelid <> ALL ('{{{}}}'::oid[])) SELECT member FROM family) AS family \
         JOIN pg_class AS own ON own.oid = member",
        apart.join(",")
    )
}

impl CatalogTable {
    /// Finds a table by its exact name, as in Sqoop, and else as SQL would read the name. The tables that are `apart` are read by
    /// themselves, so their rows are no part of this one.
    pub fn find(connection: &Connection, typed: &str, apart: &[String]) -> Result<Self> {
        let is_plain = typed.split('.').count() <= 2 && typed.split('.').all(|part| !part.is_empty());
        let is_sql = is_plain
            && (typed.starts_with('"') || typed.chars().all(|own| own.is_alphanumeric() || "_.$\"".contains(own)));
        // A query of the catalog finds the table that had the name in the snapshot. `to_regclass` finds today's.
        let in_snapshot = |schemas: &str, name: &str| {
            format!(
                "SELECT own.oid, format('%I.%I', nspname, relname), relname FROM pg_class AS own \
                 JOIN pg_namespace AS space \
                 ON space.oid = relnamespace WHERE relname = {} AND nspname = ANY ({schemas}) \
                 ORDER BY array_position({schemas}, nspname) LIMIT 1",
                literal(name)
            )
        };
        let today = |name: &str| format!("SELECT to_regclass({})::oid, NULL::text, NULL::name", literal(name));
        let parts = typed.split_once('.').filter(|_| is_plain);
        let ways = [
            Some(in_snapshot("current_schemas(true)", typed)),
            Some(today(&quote(typed))),
            parts.map(|(schema, name)| in_snapshot(&format!("ARRAY[{}::name]", literal(schema)), name)),
            parts.map(|(schema, name)| today(&format!("{}.{}", quote(schema), quote(name)))),
            is_sql.then(|| today(typed)),
        ];
        let mut was_dropped = false;
        for way in ways.into_iter().flatten() {
            let found = connection.values(&format!(
                "SELECT id, today.identity, coalesce(old <> today.identity, false), \
                 coalesce(alias::text, (parse_ident(today.identity))[2]) FROM ({way}) AS found(id, old, alias), \
                 pg_identify_object('pg_class'::regclass, id, 0) AS today WHERE id IS NOT NULL"
            ))?;
            was_dropped |= !found.is_empty();
            if let Ok([oid, name, is_renamed, bare_name]) = <[String; 4]>::try_from(found) {
                let (key, members) = (Vec::new(), Members::Unchecked);
                let table =
                    Self { oid, name, bare_name, is_renamed: is_renamed == "t", key, is_open_to_all: false, members };
                return table.described(connection, apart);
            }
        }
        if was_dropped {
            return Err(Error::data(format!("{typed} was dropped after the snapshot began; run the job again")));
        }
        let path = connection.values("SHOW search_path")?.concat();
        Err(Error::usage(format!(
            "there is no table {typed} in the schemas {path}; another is named by {} NAME",
            Setting("schema")
        )))
    }

    fn described(mut self, connection: &Connection, apart: &[String]) -> Result<Self> {
        let oid = &self.oid;
        let policies = format!(
            "SELECT FROM pg_policy WHERE polrelid = {oid} AND polcmd IN ('r', '*') AND EXISTS (SELECT FROM \
             unnest(polroles) AS role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)"
        );
        let mut facts = connection.values(&format!(
            "SELECT row_security_active({oid}) AND NOT EXISTS ({policies} AND NOT polpermissive) \
             AND EXISTS ({policies} AND pg_get_expr(polqual, polrelid) = 'true'), \
             CASE WHEN count(*) = 1 AND bool_and(relkind = 'r') THEN 'alone' WHEN bool_and(relkind IN ('r', 'p', 'f')) \
             AND (count(*) > 1 OR bool_and(relkind = 'p')) AND (has_table_privilege({oid}, 'SELECT') OR {}) \
             THEN array_agg(member)::text ELSE '' END FROM {}; \
             SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS part(number, place), pg_attribute \
             WHERE conrelid = {oid} AND contype = 'p' AND attrelid = {oid} AND attnum = number ORDER BY place",
            !apart.is_empty(),
            family(&self.as_root(), apart),
        ))?;
        self.key = facts.split_off(2.min(facts.len()));
        self.is_open_to_all = facts.first().is_some_and(|fact| fact == "t");
        self.members = match facts.pop().unwrap_or_default() {
            list if list.starts_with('{') => Members::Listed(list),
            word if word == "alone" => Members::Alone,
            _ => Members::Unchecked,
        };
        Ok(self)
    }

    pub fn as_root(&self) -> String {
        format!("SELECT {}::oid", self.oid)
    }

    pub fn has_fixed_members(&self) -> bool {
        !matches!(self.members, Members::Unchecked)
    }

    /// What follows FROM to read the snapshot's rows, and a condition that they must meet for that.
    pub fn source(&self) -> (String, Option<String>) {
        let alias = if self.is_renamed { format!(" AS {}", quote(&self.bare_name)) } else { String::new() };
        let from = format!("{}{alias}", self.name);
        match &self.members {
            Members::Alone => (format!("ONLY {from}"), None),
            Members::Listed(list) => (from, Some(format!("tableoid = ANY ('{list}'::oid[])"))),
            Members::Unchecked => (from, None),
        }
    }

    pub fn column(&self, name: &str) -> String {
        format!("{}.{}", quote(&self.bare_name), quote(name))
    }

    /// How many pages its largest part has, and how many all its parts have. `None` if some rows are not in this
    /// server's pages, or if the account is granted only some columns, and so cannot read `ctid`.
    pub fn pages(&self, connection: &Connection, apart: &[String]) -> Result<Option<[u64; 2]>> {
        let pages = "pg_relation_size(own.oid) / current_setting('block_size')::int";
        let sizes = connection.values(&format!(
            "SELECT max({pages}), sum({pages}) FROM {} HAVING bool_and(relkind IN ('r', 'p', 'm')) \
             AND has_table_privilege({}, 'SELECT')",
            family(&self.as_root(), apart),
            self.oid
        ))?;
        Ok(sizes.iter().filter_map(|size| size.parse().ok()).collect::<Vec<_>>().try_into().ok())
    }

    /// COPY cannot fill a view or a table with row security, and goes round a table's rules.
    pub fn takes_copy(&self, connection: &Connection) -> Result<bool> {
        let oid = &self.oid;
        connection.holds(&format!(
            "(SELECT NOT relhasrules AND NOT row_security_active(oid) FROM pg_class WHERE oid = {oid})"
        ))
    }

    /// Whether the account can see which transaction wrote a row.
    pub fn shows_writer(&self, connection: &Connection) -> Result<bool> {
        connection.holds(&format!(
            "(SELECT relkind IN ('r', 'p') AND has_table_privilege(oid, 'SELECT') FROM pg_class WHERE oid = {})",
            self.oid
        ))
    }

    /// The names of the columns whose row in `pg_attribute` meets the condition.
    pub fn columns_where(&self, connection: &Connection, condition: &str) -> Result<Vec<String>> {
        connection.values(&format!("SELECT attname FROM pg_attribute WHERE attrelid = {} AND {condition}", self.oid))
    }

    /// Selects the table itself, and for a view of one table that one too, and so on down.
    pub fn with_base(&self) -> String {
        format!(
            "(WITH RECURSIVE base(member) AS ({} UNION SELECT used[1] FROM base, LATERAL (SELECT array_agg(DISTINCT \
             refobjid) FROM pg_rewrite AS rule JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rule.oid \
             WHERE ev_class = member AND ev_type = '1' AND refclassid = 'pg_class'::regclass AND refobjid <> member) \
             AS uses(used) WHERE cardinality(used) = 1) SELECT member FROM base)",
            self.as_root()
        )
    }

    pub fn comments(&self, connection: &Connection) -> Result<Comments> {
        let Self { oid, .. } = self;
        let columns = connection.values(&format!(
            "SELECT attname, description FROM pg_attribute JOIN pg_description ON objoid = attrelid \
             AND objsubid = attnum \
             AND classoid = 'pg_class'::regclass WHERE attrelid = {oid}"
        ))?;
        Ok(Comments {
            table: connection.values(&format!("SELECT obj_description({oid}, 'pg_class')"))?.concat(),
            columns: columns.as_chunks().0.iter().cloned().map(|[name, comment]| (name, comment)).collect(),
        })
    }
}

/// The server passes over a schema that is missing or closed to the account, which would look like an empty one.
fn require_schema(connection: &Connection) -> Result<()> {
    let Some(path) = connection.values("SELECT current_setting('search_path') WHERE current_schema() IS NULL")?.pop()
    else {
        return Ok(());
    };
    Err(Error::usage(format!(
        "the schema {path} does not exist, or this account lacks USAGE on it; grant that, or name another by \
         {} NAME",
        Setting("schema")
    )))
}

pub fn tables(connection: &Connection) -> Result<Vec<String>> {
    require_schema(connection)?;
    connection.values(&format!("SELECT relname {TABLES} ORDER BY relname"))
}

/// The tables to import, largest first, and the ids of those among them that inherit from another.
pub fn tables_to_import(connection: &Connection, excluded: &[String]) -> Result<(Vec<String>, Vec<String>)> {
    require_schema(connection)?;
    let listed = connection.values(&format!(
        "SELECT relname, oid, NOT relispartition AND oid IN (SELECT inhrelid FROM pg_inherits), \
         (relpersistence = 'u' OR relhassubclass) AND pg_is_in_recovery() {TABLES} AND relkind <> 'v' \
         AND relispopulated ORDER BY relpages DESC, relname"
    ))?;
    let listed = listed.as_chunks::<4>().0.iter().filter(|[name, ..]| !excluded.contains(name));
    let children: Vec<String> =
        listed.clone().filter(|[_, _, is_child, _]| is_child == "t").map(|[_, oid, ..]| oid.clone()).collect();
    // A statement opens the whole family, unless the table is read alone.
    let opens_unlogged = |oid: &str| {
        let root = format!("SELECT {oid}::oid");
        connection.holds(&format!(
            "EXISTS (SELECT FROM {} WHERE relpersistence = 'u' AND relkind = 'r' \
             AND (member = {oid} OR (SELECT count(*) > 1 FROM {})))",
            family(&root, &[]),
            family(&root, &children)
        ))
    };
    let mut tables = Vec::new();
    for [name, oid, _, may_be_unlogged] in listed {
        if may_be_unlogged == "t" && opens_unlogged(oid)? {
            log::warn!("Skipping table {name}: it is unlogged, in whole or in part, so only the primary has its rows.");
        } else {
            tables.push(name.clone());
        }
    }
    Ok((tables, children))
}
