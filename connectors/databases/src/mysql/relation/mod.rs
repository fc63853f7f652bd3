//! What an import reads, a table or a query.

mod nesting;
mod sharing;

use ladle_core::{Error, Result};
use ladle_values::convert::{find_column, require_column};
use mysql_common::packets::Column;
use mysql_common::value::Value;

use super::catalog::{self, Index, TableStatus};
use super::charset::Encoding;
use super::columns::natural_type;
use super::connection::Connection;
use super::scan::ScanStatement;
use super::sql::{self, parenthesized, quote, unquote};
use crate::database::Lexicon::MySql;
use crate::database::{Rows, Selection, bounds};

/// A table within both of these limits is read through one connection, with no lock, and comes out in key order.
const SMALL_ROWS: u64 = 10_000;
const SMALL_BYTES: u64 = 8 << 20;

pub struct Relation {
    pub columns: Vec<Column>,
    /// The columns by which messages name a row.
    pub key_names: Vec<String>,
    pub estimated_rows: Option<u64>,
    pub scan: ScanStatement,
    /// The user's own SQL, which may name more tables.
    user_sql: String,
    table: Option<ScannedTable>,
    /// The column to share the rows out by where no index is better.
    split_by: Option<Column>,
}

struct ScannedTable {
    status: TableStatus,
    columns: Vec<Column>,
    declared: Vec<catalog::Record>,
    /// The index that the scan is forced along.
    index: Option<Index>,
    is_small: bool,
    /// Whether the filter has a subquery, which each chunk would run again.
    is_costly: bool,
}

impl Relation {
    pub fn resolve(connection: &mut Connection, selection: &Selection) -> Result<Self> {
        match &selection.rows {
            Rows::Table { name, columns, filter } => {
                Self::table(connection, name, columns.as_deref(), filter.as_deref(), selection)
            }
            Rows::Query(query) => Self::query(connection, query, selection),
        }
    }

    fn table(
        connection: &mut Connection,
        typed: &str,
        wanted: Option<&[String]>,
        filter: Option<&str>,
        selection: &Selection,
    ) -> Result<Self> {
        let (name, listed) = catalog::find_table(connection, typed)?;
        let names = || listed.iter().map(|column| column.get("field"));
        let position =
            |typed: &str| find_column(names(), typed).map_or_else(|| require_column(names(), &unquote(typed)), Ok);
        let all = connection.describe(&format!(
            "SELECT {} FROM {}",
            names().map(quote).collect::<Vec<_>>().join(", "),
            name.sql()
        ))?;
        let columns = match wanted {
            Some(wanted) => wanted.iter().map(|typed| Ok(all[position(typed)?].clone())).collect::<Result<_>>()?,
            None => all.clone(),
        };
        let split_by = selection
            .split_by
            .as_deref()
            .map(|typed| position(typed).or_else(|error| position(last_name(typed)).map_err(|_| error)));
        let split_by =
            split_by.transpose().map_err(|error| error.context("cannot split"))?.map(|index| all[index].clone());
        let mut indexes = catalog::indexes(connection, &name)?;
        indexes.retain(|index| index.is_ordered);
        let has_key = indexes.first().is_some_and(|index| index.name == "PRIMARY" || index.identifies_rows());
        let key_names: Vec<String> =
            indexes.iter().take(has_key.into()).flat_map(|key| &key.parts).map(|part| part.column.clone()).collect();

        let mut scan = ScanStatement {
            from: name.sql(),
            filters: filter.into_iter().chain(selection.condition_sql()).map(parenthesized).collect(),
            ..ScanStatement::default()
        };
        if let Some(boundary_query) = &selection.boundary_query {
            let column = split_by.as_ref().map(|column| column.name_str().into_owned()).or(key_names.first().cloned());
            scan.filters.push(boundary_condition(connection, boundary_query, column.as_deref().map(quote))?);
        }
        if filter.is_some() {
            connection
                .describe(&scan.probe("1", &[], true))
                .map_err(|error| error.context("the row filter is not valid"))?;
        }
        let status = catalog::table_status(connection, &name)?;
        let explain = |connection: &mut Connection, sql: String| {
            catalog::records(connection, &format!("EXPLAIN FORMAT=TRADITIONAL {sql}"))
        };
        // Explaining a view needs a privilege that reading it does not.
        let plan =
            if status.is_view { Vec::new() } else { explain(connection, scan.probe(&quoted_names(&all), &[], true))? };
        let estimated_rows = plan.first().map(|step| step.get("rows").parse().unwrap_or(0)).filter(|_| plan.len() == 1);
        let is_small = estimated_rows
            .is_some_and(|rows| rows <= SMALL_ROWS && rows * (status.bytes / status.rows.max(1)) <= SMALL_BYTES);

        // A filter that the server would answer from an index is cut along that index, or else along the key.
        let narrowing = plan.first().filter(|step| plan.len() == 1 && !["ALL", "index"].contains(&step.get("type")));
        let whole_is_small = is_small && status.rows <= SMALL_ROWS && status.bytes <= SMALL_BYTES;
        let chosen = match narrowing {
            _ if has_key && whole_is_small => Some(0),
            Some(step) => indexes.iter().position(|index| index.name == step.get("key")),
            None if has_key => Some(0),
            None => {
                split_by.as_ref().and_then(|by| indexes.iter().position(|index| index.parts[0].column == by.name_str()))
            }
        };
        let mut index = chosen.filter(|_| plan.len() == 1).map(|chosen| indexes[chosen].clone());
        // InnoDB ends every other index with the key, which lets a run of equal values be cut.
        if let Some(index) = index.as_mut().filter(|index| has_key && !index.is_unique && status.engine == "InnoDB") {
            let others = indexes[0].parts.iter().filter(|part| index.parts.iter().all(|own| own.column != part.column));
            index.parts.extend(others.cloned().collect::<Vec<_>>());
        }
        scan.filters_use_index = narrowing.is_some();
        let mut relation = Self {
            columns,
            estimated_rows: estimated_rows.or((!status.is_view).then_some(status.rows)),
            scan,
            user_sql: filter.unwrap_or_default().into(),
            split_by: split_by.or_else(|| {
                all.iter().find(|column| key_names.first().is_some_and(|key| *key == column.name_str())).cloned()
            }),
            key_names,
            table: Some(ScannedTable {
                status,
                columns: all,
                declared: listed,
                index,
                is_small,
                is_costly: plan.len() > 1,
            }),
        };
        if has_key && chosen == Some(0) {
            relation.read_in_key_order();
        }
        Ok(relation)
    }

    /// InnoDB keeps rows in their key's order, so a scan along the key needs no ORDER BY, which costs the server 2%.
    /// A small table gets one all the same, for the sake of partitions and other engines.
    fn read_in_key_order(&mut self) {
        let Some(ScannedTable { index: Some(key), is_small, .. }) = &self.table else { return };
        let direction = |is_descending| if is_descending { " DESC" } else { "" };
        let order = key.parts.iter().map(|part| format!("{}{}", quote(&part.column), direction(part.is_descending)));
        self.scan.order = (*is_small && key.identifies_rows()).then(|| order.collect::<Vec<_>>().join(", "));
        (self.scan.index, self.scan.is_repeatable) = (Some(quote(&key.name)), true);
    }

    fn query(connection: &mut Connection, typed: &str, selection: &Selection) -> Result<Self> {
        let typed = typed.trim_end_matches(|character: char| character == ';' || character.is_whitespace());
        let mut query = MySql.fill_conditions(typed, "1 = 1");
        let columns = connection.describe(&query).map_err(|error| explain_bad_query(error, typed))?;
        if columns.is_empty() {
            return Err(Error::usage("the query gives no rows to import; it must be a SELECT"));
        }
        let names: Vec<String> = columns.iter().map(|column| column.name_str().into_owned()).collect();
        let position = |typed: &str| {
            [typed, last_name(typed)]
                .iter()
                .find_map(|name| find_column(names.iter().map(String::as_str), &unquote(name)))
        };
        let split_by = selection.split_by.as_deref().and_then(position).map(|index| columns[index].clone());
        let mut filters: Vec<String> = selection.condition_sql().into_iter().map(parenthesized).collect();
        if let Some(boundary_query) = &selection.boundary_query {
            if query == typed {
                filters.push(boundary_condition(
                    connection,
                    boundary_query,
                    split_by.as_ref().map(|by| quote(&by.name_str())),
                )?);
            } else {
                query = MySql.fill_conditions(
                    typed,
                    &boundary_condition(connection, boundary_query, selection.split_by.clone())?,
                );
            }
        }
        let from = format!("{} AS ladle_rows", nesting::nested(connection, &query));
        let scan = ScanStatement {
            from,
            verbatim: filters.is_empty().then(|| query.clone()),
            filters,
            ..ScanStatement::default()
        };
        Ok(Self { columns, key_names: Vec::new(), estimated_rows: None, scan, user_sql: query, table: None, split_by })
    }

    /// How each column's text is kept. A result describes all text as the connection's, unless it is not converted.
    pub fn encodings(&self, connection: &mut Connection) -> Result<Vec<Encoding>> {
        if let Some(table) = &self.table {
            let encoding = |column: &Column| {
                let declared = table.declared.iter().find(|declared| declared.get("field") == column.name_str());
                Encoding::of_collation(declared.map_or("", |declared| declared.get("collation")))
            };
            return Ok(self.columns.iter().map(encoding).collect());
        } else if !self.columns.iter().any(|column| natural_type(column, false).1.is_string()) {
            return Ok(Vec::new());
        }
        connection.query("SET character_set_results = NULL")?;
        let columns = connection.describe(&self.user_sql);
        connection.query("SET character_set_results = utf8mb4")?;
        Ok(columns?.iter().map(|column| Encoding::of_collation_id(column.character_set())).collect())
    }

    /// Whether the rows pass through a view or derived table. MySQL hands a TIMESTAMP on by its wall time there, and
    /// so takes the later of two instants that share one for the earlier.
    pub fn is_copied(&self, connection: &Connection) -> bool {
        !connection.peer.is_mariadb && self.table.as_ref().is_none_or(|table| table.status.is_view)
    }

    /// The tables that a snapshot has to cover.
    pub fn tables(&self, connection: &mut Connection) -> Result<Vec<TableStatus>> {
        let names_tables = self.table.is_none() || MySql.has_keyword(&self.user_sql, &["SELECT", "TABLE"]);
        let mut tables = if names_tables { catalog::tables_named_in(connection, &self.user_sql)? } else { Vec::new() };
        if let Some(ScannedTable { status, .. }) = &self.table {
            tables.retain(|other| other.table != status.table);
            tables.push(status.clone());
        }
        Ok(tables)
    }
}

/// The last part of a qualified name: `id` for `a.id`.
fn last_name(typed: &str) -> &str {
    typed.rsplit('.').next().unwrap_or(typed)
}

fn quoted_names(columns: &[Column]) -> String {
    columns.iter().map(|column| quote(&column.name_str())).collect::<Vec<_>>().join(", ")
}

fn explain_bad_query(error: Error, query: &str) -> Error {
    let ends_early = MySql.words(query).last().is_some_and(|word| {
        word.place.end == query.len() && ["where", "and"].contains(&word.text.to_lowercase().as_str())
    });
    let hint = if ends_early { " (did the shell expand $CONDITIONS? Put the query in single quotes)" } else { "" };
    error.context(format!("the query is not valid{hint}"))
}

/// Sqoop imports only the rows within a boundary query's two values. Rows whose column is NULL are within no bounds,
/// and are kept.
fn boundary_condition(connection: &mut Connection, boundary_query: &str, column: Option<String>) -> Result<String> {
    let (column, [least, greatest]) =
        bounds(boundary_query, column, || connection.first_row(&MySql.fill_conditions(boundary_query, "1 = 1")))?;
    let literal = |(column, value): &(Column, Value)| match (value, natural_type(column, false).1) {
        (Value::Float(number), _) => format!("{:e}", f64::from(*number)),
        (Value::Double(number), _) => format!("{number:e}"),
        (Value::Bytes(digits), ladle_core::SqlType::Decimal) => String::from_utf8_lossy(digits).into_owned(),
        (Value::Bytes(text), sql_type) if sql_type.is_string() => sql::text_literal(&String::from_utf8_lossy(text)),
        (Value::Bytes(bytes), _) => format!("X'{}'", hex::encode_upper(bytes)),
        (other, _) => other.as_sql(true),
    };
    Ok(format!("({column} >= {} AND {column} <= {} OR {column} <=> NULL)", literal(&least), literal(&greatest)))
}
