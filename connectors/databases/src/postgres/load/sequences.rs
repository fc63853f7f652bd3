//! Moving the sequences of serial and identity columns past the values that a load gives those columns.

use arrow_array::RecordBatch;
use ladle_core::{Error, Result};

use crate::database::loading::sequence_values;
use crate::postgres::catalog::CatalogTable;
use crate::postgres::connection::Connection;
use crate::postgres::sql::literal;

/// An account that may only draw from a sequence moves it by drawing, which takes about a second for each million.
const MOST_DRAWS: i128 = 20_000_000;
/// A default that is a sequence's next value, under any casts. It captures the sequence's name.
const NEXT_VALUE: &str = r#"^\(*nextval\(+'((?:[^']|'')+)'(?:::[\w ."]+(?:\([\d,]+\))?|\))+$"#;

/// A sequence that a loaded column draws from. Its values are multiplied by the sign of its step, so that they always
/// rise.
#[derive(Clone)]
pub struct Sequence {
    name: String,
    /// SQL names it by its id, which needs no privilege on its schema.
    id: String,
    /// Its column's place among those that are loaded.
    column: usize,
    sign: i128,
    step: i128,
    /// The values that it can give and its column can hold.
    range: std::ops::RangeInclusive<i128>,
    may_select: bool,
    may_read: bool,
    may_draw: bool,
    may_set: bool,
    /// The highest loaded values before its last stretch, and within it.
    highest: [Option<i128>; 2],
}

/// The sequences of the loaded columns. A default may also come from a partition's parent, from the table beneath a
/// view, or from the column's domain.
pub fn find(connection: &Connection, table: &CatalogTable, columns: &[&str]) -> Result<Vec<Sequence>> {
    if !connection.options.moves_sequences {
        return Ok(Vec::new());
    }
    let may = |privilege| format!("has_sequence_privilege(seqrelid, '{privilege}')");
    let found = connection.values(&format!(
        "WITH own AS (SELECT attrelid, attnum, attname, attlen, parse_ident(replace(substring(coalesce(\
         pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)), {4}), '''''', ''''), false) AS parts \
         FROM pg_attribute JOIN pg_type AS type ON type.oid = atttypid \
         LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum WHERE attnum > 0 AND attrelid = ANY (ARRAY(\
         SELECT member FROM {0} AS base UNION SELECT relid FROM {0} AS base, pg_partition_ancestors(member)))), \
         used(attname, attlen, id) AS (SELECT attname, attlen, objid FROM own JOIN pg_depend ON refobjid = attrelid \
         AND refobjsubid = attnum AND refclassid = 'pg_class'::regclass AND classid = refclassid AND deptype = 'i' \
         UNION SELECT attname, attlen, named.oid FROM own JOIN pg_class AS named \
         ON relname = parts[cardinality(parts)]::name JOIN pg_namespace AS space ON space.oid = relnamespace \
         WHERE coalesce(nspname = parts[cardinality(parts) - 1]::name, pg_table_is_visible(named.oid))) \
         SELECT attname, (pg_identify_object('pg_class'::regclass, id, 0)).identity, id, seqincrement, \
         greatest(seqmin, -top - 1), least(seqmax, top), {1} AND has_schema_privilege(relnamespace, 'USAGE'), \
         {1}, {2}, {3} FROM used JOIN pg_sequence ON seqrelid = id JOIN pg_class ON oid = id, \
         LATERAL (SELECT CASE attlen WHEN 2 THEN 32767 WHEN 4 THEN 2147483647 END) AS type(top) WHERE NOT seqcycle",
        table.with_base(),
        may("SELECT"),
        may("USAGE"),
        may("UPDATE"),
        literal(NEXT_VALUE),
    ))?;
    let sequence = |[column, name, id, step, least, most, select, read, draw, set]: &[String; 10]| {
        let [step, least, most]: [i128; 3] = [step.parse().ok()?, least.parse().ok()?, most.parse().ok()?];
        Some(Sequence {
            name: name.clone(),
            id: format!("{id}::oid::regclass"),
            column: columns.iter().position(|own| own == column)?,
            sign: step.signum(),
            step: step.abs(),
            range: if step > 0 { least..=most } else { -most..=-least },
            may_select: select == "t",
            may_read: read == "t",
            may_draw: draw == "t",
            may_set: set == "t",
            highest: [None; 2],
        })
    };
    Ok(found.as_chunks().0.iter().filter_map(sequence).collect())
}

impl Sequence {
    /// The length of the last stretch of its range. A value there is most often a marker such as "unknown", and to move
    /// past that would use the sequence up.
    fn stretch(&self) -> i128 {
        ((self.range.end() - self.range.start()) / 1000).max(self.step)
    }

    /// Takes note of rows that the server has taken.
    pub fn note(&mut self, rows: &RecordBatch) -> Result<()> {
        let Some(values) = sequence_values(rows.column(self.column))? else { return Ok(()) };
        let edge = self.range.end() - self.stretch();
        for value in values.iter().flatten().map(|value| i128::from(value) * self.sign) {
            if self.range.contains(&value) {
                let highest = &mut self.highest[usize::from(value > edge)];
                *highest = Some(value).max(*highest);
            }
        }
        Ok(())
    }

    /// Fails if it has values to pass, and the account can neither see it nor move it.
    pub fn require_access(&self) -> Result<()> {
        if self.highest == [None; 2] || self.may_read || self.may_draw || self.may_set {
            return Ok(());
        }
        Err(self.refusal("may have yet to give the loaded values, and this account cannot see or move it"))
    }

    fn refusal(&self, problem: &str) -> Error {
        Error::usage(format!(
            "the sequence {0} {problem}, so a later insert may get the same value; GRANT UPDATE ON SEQUENCE {0} to \
             this account, leave its column out, or add moveSequences=false to the URL to leave it where it is",
            self.name
        ))
    }

    /// The value before its next one.
    fn last(&self, connection: &Connection) -> Result<i128> {
        let Self { name, id, .. } = self;
        let (step, seen) = (self.step * self.sign, format!("pg_sequence_last_value({id})"));
        let asked = if self.may_select {
            format!("last_value::numeric - CASE WHEN is_called THEN 0 ELSE {step} END FROM {name}")
        } else if self.may_draw || (self.may_read && self.may_set) {
            format!("coalesce({seen}, nextval({id}))")
        } else if self.may_set {
            format!("nextval({id})")
        } else {
            format!("coalesce({seen}, {})", self.range.start() * self.sign - step)
        };
        let last: i128 = connection.values(&format!("SELECT {asked}"))?.concat().parse().map_err(Error::internal)?;
        Ok(last * self.sign)
    }

    /// Moves the sequence past the noted values, by whole steps and never backwards. No rollback undoes this, but a gap
    /// in a sequence is harmless. After mere updates `is_needed` is false, and the sequence is moved only if the
    /// account may set it.
    pub fn advance(&mut self, connection: &Connection, is_needed: bool) -> Result<()> {
        if is_needed {
            self.require_access()?;
        }
        let [early, late] = std::mem::take(&mut self.highest);
        if early.or(late).is_none() || !(is_needed || self.may_set) {
            return Ok(());
        }
        let (Self { name, id, sign, step, .. }, last) = (&*self, self.last(connection)?);
        let mut highest = early.map_or(last, |early| early.max(last));
        match late {
            Some(late) if highest >= self.range.end() - 2 * self.stretch() => highest = late,
            Some(late) => log::warn!("Leaving the sequence {name} short of {}, which is at its end.", late * sign),
            None => {}
        }
        match (highest - last) / step {
            ..=0 => Ok(()),
            steps if self.may_set => {
                // Others may have drawn since it was read.
                let (target, before) = ((last + steps * step) * sign, if *sign > 0 { '<' } else { '>' });
                connection.run(&format!("SELECT setval({id}, {target}) WHERE nextval({id}) {before} {target}"))
            }
            steps @ ..=MOST_DRAWS if self.may_draw => connection
                .run(&format!("SELECT count(nextval({id})) FROM (SELECT generate_series(1, {steps})) AS draws")),
            _ => Err(self.refusal(&format!("must be moved past the loaded value {}", highest * sign))),
        }
    }
}
