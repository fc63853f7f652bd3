//! Changes to tables that a snapshot does not hide.
//!
//! The server finds tables, their files and their partitions in today's catalog, whatever the snapshot is. A query of
//! the catalog still shows the snapshot's. These checks compare the two for all that a connection has locked, which
//! are the tables behind views too.

use ladle_core::{Error, Result, Setting};

use super::catalog::CatalogTable;
use super::connection::Connection;
use super::server_error::ONLY_VISIBLE_ROWS;

/// `held` is what is locked. `own` adds its row in the snapshot, if it has one, and its name and parent of today.
const LOCKED: &str = "WITH held AS (SELECT DISTINCT relation FROM pg_locks WHERE pid = pg_backend_pid() \
    AND relation >= 16384), own AS (SELECT relation, oid, relkind, relfilenode, relispartition, today.type, \
    parse_ident(today.identity) AS parts, ARRAY(SELECT relid::oid FROM pg_partition_ancestors(relation)) AS line \
    FROM held LEFT JOIN pg_class ON oid = relation, pg_identify_object('pg_class'::regclass, relation, 0) AS today \
    WHERE oid IS NULL OR relkind IN ('r', 'p', 'v', 'm', 'f'))";

const EMPTIED: &str = "was truncated or rewritten";

/// Whether a transaction has since replaced or deleted this row of the catalog. `xmax` lacks its id's upper half.
fn is_outdated(row: &str) -> String {
    format!(
        "CASE WHEN {row}.xmax <> 0 THEN (SELECT txid_status(top - 2147483648 + \
         (({row}.xmax::text::bigint - top + 2147483648) & 4294967295)) = 'committed' \
         FROM txid_snapshot_xmax(txid_current_snapshot()) AS top) END"
    )
}

/// What can be wrong once a statement has its locks. `table` is the one that is read, unless a query is.
pub fn require_unchanged(connection: &Connection, table: Option<&CatalogTable>) -> Result<()> {
    let followed = table.filter(|table| table.is_renamed).map_or("0", |table| &table.oid);
    let mut faults = vec![
        // A new partition is no fault, as the snapshot has none of its rows.
        (EMPTIED, "oid IS NULL AND type IN ('table', 'materialized view') AND line[2] IS NULL".into()),
        (
            "was replaced by another of that name",
            format!(
                "relation <> {followed} AND line[2] IS NULL AND type <> 'index' AND EXISTS (SELECT \
                 FROM pg_class AS old \
                 JOIN pg_namespace AS space ON space.oid = relnamespace WHERE relname = parts[2]::name \
                 AND nspname = parts[1]::name AND old.oid <> relation)"
            ),
        ),
        (
            "lost a partition or child table",
            format!(
                "EXISTS (SELECT FROM pg_inherits AS link WHERE inhparent = relation \
                 AND inhrelid NOT IN (TABLE held) AND {})",
                is_outdated("link")
            ),
        ),
        (
            "was redefined",
            format!(
                "EXISTS (SELECT FROM pg_rewrite AS rule WHERE ev_class = relation AND ev_type = '1' AND {})",
                is_outdated("rule")
            ),
        ),
    ];
    faults.splice(1..1, late_faults(table));
    report(connection, &faults)
}

/// What can go wrong despite the locks, and so is checked once more when the rows are read.
pub fn late_faults(table: Option<&CatalogTable>) -> Vec<(&'static str, String)> {
    let exact = table.filter(|table| table.has_fixed_members());
    let is_read = format!("{} <> ALL (line[2:])", exact.map_or("0", |table| &table.oid));
    let is_linked = "EXISTS (SELECT FROM pg_inherits WHERE inhrelid = relation AND inhparent IN (TABLE held))";
    let mut faults = vec![
        (
            EMPTIED,
            format!(
                "relkind IN ('r', 'm') AND relfilenode <> pg_relation_filenode(oid) AND ({is_read} OR {is_linked})"
            ),
        ),
        (
            "was attached as a partition",
            format!("oid IS NOT NULL AND line[2] IN (TABLE held) AND {is_read} AND NOT {is_linked}"),
        ),
    ];
    // No function tells today's parent of a child table, but its columns are rewritten when it gets one.
    faults.extend(exact.is_none().then(|| {
        let has_changed = is_outdated("part");
        let condition = format!(
            "relkind IN ('r', 'f') AND line[2] IS NULL AND NOT {is_linked} AND (SELECT count(*) FROM own AS other \
             WHERE \
             other.relkind = 'r') > 1 AND (SELECT bool_and(coalesce({has_changed}, false)) FROM pg_attribute AS part \
             WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attname IN (SELECT attname \
             FROM pg_attribute, own AS other WHERE attrelid = other.oid AND other.oid <> own.oid \
             AND other.relkind = 'r'))"
        );
        ("was made a child table", condition)
    }));
    faults
}

/// Fails on the first of the faults whose condition holds for a locked table.
pub fn report(connection: &Connection, faults: &[(&'static str, String)]) -> Result<()> {
    let cases: String =
        faults.iter().enumerate().map(|(index, (_, condition))| format!(" WHEN {condition} THEN {index}")).collect();
    // With a large catalog the server would take longer to compile this than to run it.
    let found = connection.values(&format!(
        "SAVEPOINT checking; SET LOCAL jit = off; \
         {LOCKED} SELECT * FROM (SELECT CASE{cases} END, relation::regclass FROM own) AS found(fault, name) \
         WHERE fault IS NOT NULL ORDER BY fault LIMIT 1; ROLLBACK TO checking; RELEASE checking"
    ))?;
    let [index, name] = &found[..] else { return Ok(()) };
    let (what, _) = faults[index.parse::<usize>().map_err(Error::internal)?];
    Err(Error::data(match what {
        HIDING => format!("{name} {what}, so {ONLY_VISIBLE_ROWS}"),
        REMOTE => format!("{name} {what}; give {} 1", Setting("num_mappers")),
        _ => format!("{name} {what} after the snapshot began; run the job again"),
    }))
}

const HIDING: &str = "has row security that may hide rows";

/// For a statement that runs under row security. A view is read as its owner, so the policies must show every row to
/// those owners too.
pub fn hiding_fault() -> (&'static str, String) {
    let policies = "SELECT FROM pg_policy WHERE polrelid = relation AND polcmd IN ('r', '*') AND EXISTS (SELECT FROM \
        unnest(polroles) AS role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(reader.oid, role, 'USAGE') END)";
    let condition = format!(
        "EXISTS (SELECT FROM pg_class AS secured, pg_roles AS reader WHERE secured.oid = relation AND relrowsecurity \
         AND (rolname = current_user OR reader.oid IN (SELECT relowner FROM pg_class AS seen WHERE seen.relkind = 'v' \
         AND seen.oid IN (TABLE held))) AND NOT (rolsuper OR rolbypassrls) \
         AND (relforcerowsecurity OR NOT pg_has_role(reader.oid, relowner, 'USAGE')) \
         AND (EXISTS ({policies} AND NOT polpermissive) \
         OR NOT EXISTS ({policies} AND pg_get_expr(polqual, polrelid) = 'true')))"
    );
    (HIDING, condition)
}

const REMOTE: &str = "is a foreign table that a function reads, in another snapshot on each connection";

/// For rows that are shared out. A plan does not show what a function reads.
pub fn remote_fault() -> (&'static str, String) {
    (REMOTE, "relkind = 'f'".into())
}
