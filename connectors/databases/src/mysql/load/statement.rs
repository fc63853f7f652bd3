//! The statements of a load, and rows as their text.

use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use arrow_schema::{DataType, Field};
use ladle_core::{Error, Result, SqlType, pinned};
use ladle_values::build::used_bytes;
use ladle_values::convert::require_column;
use ladle_values::lines::{LineCells, LineColumn, LineWriter};
use ladle_values::spell::{Speller, rewrite};

use super::limits::ServerLimits;
use super::table::{TargetColumn, TargetTable};
use crate::database::Load;
use crate::mysql::session::Peer;
use crate::mysql::sql::{quote, unquote};

/// Longer statements take the server more memory, and no less time.
const STATEMENT_BYTES: u64 = 1 << 20;
/// The server's cost for a UNION grows faster than its length.
pub const MOST_UNION_ROWS: usize = 500;

pub enum Action {
    /// `INSERT`, with what follows its rows; and `LOAD DATA`, where the server allows it and it is faster.
    Insert {
        tail: String,
        load_data: Option<String>,
    },
    /// `UPDATE`, which joins the table to a UNION of the rows on the update key.
    Update {
        head: String,
        on: String,
        set: String,
        key: Vec<String>,
        is_key_unique: bool,
        inserts: bool,
    },
    Call,
}

pub struct Statements {
    pub table: String,
    pub columns: String,
    pub action: Action,
    /// What the statements do, whichever of their forms is used. It is hashed into the name of the export's ledger.
    pub identity: String,
    /// The positions of the update key's columns among those that are loaded.
    pub key: Vec<usize>,
    /// Whether a row that matches no row of the table is inserted.
    pub inserts: bool,
    pub most_bytes: usize,
    pub most_row_bytes: usize,
    pub can_roll_back: bool,
    pub has_lasting_triggers: bool,
    pub allows_read_committed: bool,
    /// Which columns `LOAD DATA` gets as hex.
    is_hex: Vec<bool>,
}

impl Statements {
    pub fn new(
        table: &TargetTable,
        load: &Load,
        limits: &ServerLimits,
        peer: &Peer,
        connections: usize,
    ) -> Result<Self> {
        let names = || table.loaded().map(|column| column.field.name().as_str());
        let position = |name: &String| {
            require_column(names(), &unquote(name)).map_err(|error| error.context("cannot use the update key"))
        };
        let key: Vec<usize> = load.update.iter().flat_map(|update| &update.key).map(position).collect::<Result<_>>()?;
        let named = |is_key: bool| {
            names()
                .enumerate()
                .filter(|(index, _)| key.contains(index) == is_key)
                .map(|(_, name)| name)
                .collect::<Vec<_>>()
        };
        let (key_columns, key, others) = (key.clone(), named(true), named(false));
        let list = |names: &[&str], write: &dyn Fn(String) -> String, joint: &str| {
            names.iter().map(|name| write(quote(name))).collect::<Vec<_>>().join(joint)
        };
        let is_within_key = |unique: &Vec<String>| unique.iter().all(|name| key.contains(&name.as_str()));
        // The server matches rows by any unique index, so it may only be left to do so where the key is the only one.
        let is_sole_key = matches!(&table.unique_keys[..], [only] if is_within_key(only) && only.len() == key.len());
        let action = match &load.update {
            _ if table.name.is_none() => Action::Call,
            None => {
                // In these modes LOAD DATA holds the table's counter from start to end, and the others would wait.
                let is_serial =
                    connections > 1 && table.has_auto_increment && limits.number("innodb_autoinc_lock_mode") < 2;
                // LOAD DATA goes on after a bad row.
                let can_undo = table.no_rollback.is_none() && !table.has_lasting_triggers;
                let may_load = limits.may_load_local && !is_serial && can_undo;
                Action::Insert { tail: String::new(), load_data: may_load.then(|| load_data(table)) }
            }
            Some(update) if others.is_empty() && !update.inserts => {
                return Err(Error::usage("every column is in the update key, so there is nothing to update"));
            }
            // An INSERT needs a value for every column with no default, even where it only updates.
            Some(update) if update.inserts && is_sole_key && !table.is_partial => {
                let changed = if others.is_empty() { &key } else { &others };
                let tail = match peer.has_row_aliases {
                    true => format!(
                        " AS ladle_new ON DUPLICATE KEY UPDATE {}",
                        list(changed, &|name| format!("{name} = ladle_new.{name}"), ", ")
                    ),
                    false => format!(
                        " ON DUPLICATE KEY UPDATE {}",
                        list(changed, &|name| format!("{name} = VALUES({name})"), ", ")
                    ),
                };
                Action::Insert { tail, load_data: None }
            }
            Some(update) => Action::Update {
                head: union_head(table),
                on: list(&key, &|name| format!("t.{name} = v.{name}"), " AND "),
                set: list(if others.is_empty() { &key } else { &others }, &|name| format!("t.{name} = v.{name}"), ", "),
                key: key.iter().map(|name| format!("v.{}", quote(name))).collect(),
                is_key_unique: table.unique_keys.iter().any(is_within_key),
                inserts: update.inserts,
            },
        };
        let packet = limits.number("max_allowed_packet").max(1 << 16);
        Ok(Self {
            identity: identity(&table.column_list(), &key, load.update.as_ref().map(|update| update.inserts)),
            key: key_columns,
            inserts: load.update.as_ref().is_none_or(|update| update.inserts),
            table: table.sql.clone(),
            columns: table.column_list(),
            action,
            most_bytes: STATEMENT_BYTES.min(packet / 2) as usize,
            most_row_bytes: packet as usize,
            can_roll_back: table.no_rollback.is_none(),
            has_lasting_triggers: table.has_lasting_triggers,
            allows_read_committed: limits.allows_read_committed(),
            is_hex: table.loaded().map(|column| column.sql_type().is_binary()).collect(),
        })
    }

    pub fn outline(&self) -> String {
        let Self { table, columns, .. } = self;
        match &self.action {
            Action::Insert { load_data: Some(sql), .. } => sql.clone(),
            Action::Insert { tail, .. } => format!("INSERT INTO {table} ({columns}) VALUES (...), (...){tail}"),
            Action::Update { on, set, inserts, .. } => format!(
                "UPDATE {table} AS t JOIN (...) AS v ON {on} SET {set}{}",
                if *inserts { ", and INSERT of the rest" } else { "" }
            ),
            Action::Call => format!("CALL {table}(...) for each row"),
        }
    }

    /// The rows as the input of `LOAD DATA`.
    pub fn lines(&self, batch: &RecordBatch, speller: &Speller, line_writer: &mut LineWriter) -> Result<Vec<u8>> {
        self.join_cells(batch, speller, line_writer, ("\t", "\n", b"\\N"), |index, array, field| {
            Ok(match array.data_type() {
                DataType::Utf8 | DataType::Binary if self.is_hex[index] => {
                    LineCells::Text(rewrite(&speller.spell(array, field)?, write_hex)?)
                }
                DataType::Utf8 => LineCells::Text(match speller.spell(array, field)? {
                    text if memchr::memchr3(b'\\', b'\t', b'\n', used_bytes(&text)).is_none() => text,
                    text => rewrite(&text, |_, cell, out| write_escaped(cell, *b"\\\t\n", out))?,
                }),
                _ => LineCells::Values(exact(array)?, field),
            })
        })
    }

    /// The rows as SQL literals, with `between` between one row and the next.
    pub fn literals(
        &self,
        batch: &RecordBatch,
        between: &str,
        speller: &Speller,
        line_writer: &mut LineWriter,
    ) -> Result<Vec<u8>> {
        let mut text = self.join_cells(batch, speller, line_writer, (",", between, b"NULL"), |_, array, field| {
            let quoted = |prefix: &[u8]| {
                let cells = rewrite(&speller.spell(array, field)?, |_, cell, out| {
                    out.extend_from_slice(prefix);
                    write_escaped(cell, *b"\\'\0", out).map(|()| out.push(b'\''))
                });
                cells.map(LineCells::Text)
            };
            match array.data_type() {
                DataType::Binary => quoted(b"_binary'"),
                DataType::Utf8 if SqlType::of(field) == SqlType::Decimal => {
                    Ok(LineCells::Text(plain_decimals(&speller.spell(array, field)?)?))
                }
                DataType::Utf8 | DataType::Date32 | DataType::Timestamp(..) => quoted(b"'"),
                // Without an exponent the server would read a decimal, which has no negative zero.
                DataType::Float32 | DataType::Float64 => {
                    Ok(LineCells::Text(rewrite(&speller.spell(&exact(array)?, field)?, |_, cell, out| {
                        out.extend(cell.iter().chain(b"e0".iter().filter(|_| !cell.contains(&b'e'))));
                        Ok(())
                    })?))
                }
                _ => Ok(LineCells::Values(array.clone(), field)),
            }
        })?;
        text.truncate(text.len().saturating_sub(between.len()));
        Ok(text)
    }

    fn join_cells<'a>(
        &self,
        batch: &'a RecordBatch,
        speller: &Speller,
        line_writer: &mut LineWriter,
        (field_end, row_end, null): (&'a str, &'a str, &'a [u8]),
        cells: impl Fn(usize, &ArrayRef, &'a Field) -> Result<LineCells<'a>>,
    ) -> Result<Vec<u8>> {
        let width = self.is_hex.len();
        let column = |index| {
            let delimiter = if index + 1 == width { row_end } else { field_end };
            Ok(LineColumn {
                cells: cells(index, batch.column(index), batch.schema_ref().field(index))?,
                null,
                delimiter,
            })
        };
        let mut text = Vec::new();
        line_writer.write(
            &(0..width).map(column).collect::<Result<Vec<_>>>()?,
            batch.num_rows(),
            speller,
            &mut text,
        )?;
        line_writer.flush(&mut text)?;
        Ok(text)
    }
}

/// A rerun finds its ledger by the hash of this text, so its spelling must never change. `inserts` is `None` for a load
/// with no update key.
fn identity(columns: &str, key: &[&str], inserts: Option<bool>) -> String {
    let key = pinned::list(key.iter().map(|name| pinned::quoted(name)));
    format!("{columns} {key} {}", pinned::optional(inserts.map(|inserts| inserts.to_string())))
}

/// The server reads a FLOAT as a double first. Given the float's own shortest digits, it could round twice, and
/// would find the largest float out of range.
fn exact(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(if *array.data_type() == DataType::Float32 {
        arrow_cast::cast(array, &DataType::Float64)?
    } else {
        array.clone()
    })
}

/// Checked numbers as literals that the server takes for decimals, not doubles.
fn plain_decimals(cells: &BinaryArray) -> Result<BinaryArray> {
    rewrite(cells, |_, cell, out| {
        let quote: &[u8] = if cell.iter().any(u8::is_ascii_alphabetic) { b"'" } else { b"" };
        out.extend([quote, cell, quote].concat());
        Ok(())
    })
}

/// An empty first member for a UNION of literals, which gives them the table's own names and collations.
fn union_head(table: &TargetTable) -> String {
    let column = |column: &TargetColumn| match (quote(column.field.name()), column.sql_type()) {
        // In MySQL 5.7, the union of a signed and an unsigned BIGINT is signed.
        (name, SqlType::BigInt | SqlType::Bits) if column.field.data_type().is_decimal() => {
            format!("CAST(0 AS DECIMAL(20,0)) AS {name}")
        }
        // In MariaDB, the union of BIT and a number is text.
        (name, SqlType::Boolean | SqlType::Bits) => format!("0 AS {name}"),
        (name, _) => name,
    };
    format!("SELECT {} FROM {} WHERE FALSE", table.loaded().map(column).collect::<Vec<_>>().join(", "), table.sql)
}

/// The `LOAD DATA` statement. The file that it names is never opened: the client answers the server's request for it
/// with the rows.
fn load_data(table: &TargetTable) -> String {
    let (mut targets, mut assignments) = (Vec::new(), Vec::new());
    for (index, column) in table.loaded().enumerate() {
        let name = quote(column.field.name());
        let conversion = match column.sql_type() {
            SqlType::Boolean | SqlType::Bits => Some(format!("CAST(@c{index} AS UNSIGNED)")),
            sql_type if sql_type.is_binary() => Some(format!("UNHEX(@c{index})")),
            _ => None,
        };
        targets.push(if conversion.is_some() { format!("@c{index}") } else { name.clone() });
        assignments.extend(conversion.map(|conversion| format!("{name} = {conversion}")));
    }
    let set = if assignments.is_empty() { String::new() } else { format!(" SET {}", assignments.join(", ")) };
    format!(
        "LOAD DATA LOCAL INFILE 'ladle' INTO TABLE {} CHARACTER SET utf8mb4 ({}){set}",
        table.sql,
        targets.join(", ")
    )
}

fn write_escaped(cell: &[u8], [a, b, c]: [u8; 3], out: &mut Vec<u8>) -> Result<()> {
    let mut copied = 0;
    for at in memchr::memchr3_iter(a, b, c, cell) {
        out.extend_from_slice(&cell[copied..at]);
        out.extend([b'\\', if cell[at] == 0 { b'0' } else { cell[at] }]);
        copied = at + 1;
    }
    out.extend_from_slice(&cell[copied..]);
    Ok(())
}

fn write_hex(_: usize, cell: &[u8], out: &mut Vec<u8>) -> Result<()> {
    ladle_values::spell::write_hex(cell, out);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::identity;

    #[test]
    fn the_identity_is_spelled_as_in_the_first_release() {
        assert_eq!(identity("`id`, `name`", &[], None), "`id`, `name` [] None");
        assert_eq!(identity("`id`", &["id", "e\u{301}\"'"], Some(true)), r#"`id` ["id", "e\u{301}\"'"] Some(true)"#);
    }
}
