//! Points in the order of a key, and the conditions that select the rows between two of them.
//!
//! A point of text comes from the server and goes back as a literal in the column's own character set, unless the
//! collation is known to order it. ladle never compares two keys itself, so collations cannot make ranges overlap.

use ladle_core::{Result, SqlType};
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::packets::Column;

use super::columns::natural_type;
use super::sql::quote;
use super::wire::malformed;

/// The values of a key's first columns, as literals. `None` is NULL, which sorts first.
pub type Point = Vec<Option<String>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum KeyType {
    Integer,
    Decimal,
    Float,
    Temporal,
    String,
}

#[derive(Clone)]
pub struct KeyPart {
    /// SQL whose order in ORDER BY agrees with its order in comparisons.
    pub expression: String,
    column: String,
    kind: KeyType,
    is_nullable: bool,
}

impl KeyPart {
    /// `None` for types that have no useful order.
    pub fn new(column: &Column, session_is_utc: bool) -> Option<Self> {
        /// The longest text that is sorted whole, in bytes of utf8mb4.
        /// Sorting ignores the end of longer values, but comparing does not.
        const LONGEST_SORTED: u32 = 1020;
        let name = quote(&column.name_str());
        let is_listed = column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG);
        let (expression, kind) = match natural_type(column, false).1 {
            _ if matches!(
                column.column_type(),
                ColumnType::MYSQL_TYPE_JSON | ColumnType::MYSQL_TYPE_GEOMETRY | ColumnType::MYSQL_TYPE_VECTOR
            ) =>
            {
                return None;
            }
            // ENUM sorts by position but compares as text. YEAR reads small numbers as two-digit years.
            SqlType::Bits | SqlType::Boolean | SqlType::Year => (format!("CAST({name} AS UNSIGNED)"), KeyType::Integer),
            _ if is_listed => (format!("CAST({name} AS UNSIGNED)"), KeyType::Integer),
            SqlType::Flag | SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::BigInt => {
                (name.clone(), KeyType::Integer)
            }
            SqlType::Decimal => (name.clone(), KeyType::Decimal),
            SqlType::Float | SqlType::Double => (name.clone(), KeyType::Float),
            SqlType::Timestamp if !session_is_utc => (format!("IFNULL(UNIX_TIMESTAMP({name}), 0)"), KeyType::Decimal),
            SqlType::Date | SqlType::Time | SqlType::DateTime | SqlType::Timestamp => (name.clone(), KeyType::Temporal),
            _ if column.column_length() > LONGEST_SORTED => (format!("LEFT({name}, 60)"), KeyType::String),
            _ => (name.clone(), KeyType::String),
        };
        Some(Self { column: name, expression, kind, is_nullable: !column.flags().contains(ColumnFlags::NOT_NULL_FLAG) })
    }

    /// Whether an index on the whole column has this part's order.
    pub fn can_use_index(&self) -> bool {
        self.expression == self.column || self.kind == KeyType::String
    }

    /// The part as the bare column. An index orders long strings by all of their length.
    pub fn on_index(self) -> Self {
        Self { expression: self.column.clone(), ..self }
    }

    pub fn column(&self) -> &str {
        &self.column
    }

    pub fn is_integer(&self) -> bool {
        self.kind == KeyType::Integer
    }

    /// An expression whose text is `value` as a literal, or NULL.
    pub fn literal_of(&self, value: &str) -> String {
        match self.kind {
            KeyType::Integer | KeyType::Decimal => format!("CONCAT({value})"),
            KeyType::Float => format!("CONCAT({value} * 1e0, IF(LOCATE('e', {value} * 1e0), '', 'e0'))"),
            KeyType::Temporal => format!("CONCAT('''', {value}, '''')"),
            // The inner CONCAT gives the text of MariaDB's UUID and INET6, whose own bytes compare with nothing.
            KeyType::String => format!("CONCAT('_', CHARSET(CONCAT({value})), ' X''', HEX(CONCAT({value})), '''')"),
        }
    }

    /// Whether the server accepts the literal in a comparison. Strict ones refuse dates that are not on the calendar.
    fn accepts(&self, literal: &str) -> bool {
        let date = ladle_values::calendar::Civil::parse(literal.trim_matches('\'').as_bytes());
        self.kind != KeyType::Temporal || !date.is_ok_and(|(civil, _)| civil.days().is_err())
    }
}

#[derive(Clone)]
pub struct Key(pub Vec<KeyPart>);

impl Key {
    pub fn order(&self) -> String {
        self.0.iter().map(|part| part.expression.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// A select list whose row [`Key::point`] reads.
    pub fn literals(&self) -> String {
        self.0.iter().map(|part| part.literal_of(&part.expression)).collect::<Vec<_>>().join(", ")
    }

    /// `None` where the row cannot serve as a bound.
    pub fn point(&self, row: Point) -> Result<Option<Point>> {
        if row.len() != self.0.len() {
            return Err(malformed());
        }
        let is_usable =
            self.0.iter().zip(&row).all(|(part, literal)| literal.as_ref().is_none_or(|literal| part.accepts(literal)));
        Ok(is_usable.then_some(row))
    }

    /// The rows from `from` up to but not including `to`.
    pub fn between(&self, from: Option<&Point>, to: Option<&Point>) -> Vec<String> {
        // The server tests each row against the range, and one test costs it less than two.
        let integer = |point: Option<&Point>| match point?.as_slice() {
            [Some(literal)] if self.0[0].is_integer() => literal.parse::<i128>().ok(),
            _ => None,
        };
        if let (Some(least), Some(end)) = (integer(from), integer(to)) {
            return vec![format!("{} BETWEEN {least} AND {}", self.0[0].expression, end - 1)];
        }
        [from.map(|point| self.compare(point, ">", ">=")), to.map(|point| self.compare(point, "<", "<"))]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn at(&self, point: &Point) -> String {
        let equal = |(part, literal): (&KeyPart, &Option<String>)| {
            format!("{} <=> {}", part.expression, literal.as_deref().unwrap_or("NULL"))
        };
        self.0.iter().zip(point).map(equal).collect::<Vec<_>>().join(" AND ")
    }

    pub fn after(&self, point: &Point) -> String {
        self.compare(point, ">", ">")
    }

    /// Written out column by column, since the optimizer makes no index range of a row comparison.
    fn compare(&self, point: &Point, strictly: &str, at_last: &str) -> String {
        let test = |part: &KeyPart, operator: &str, literal: &Option<String>| {
            let column = &part.expression;
            // `<=>`, because `IS NULL` also finds zero dates in NOT NULL columns.
            match (operator, literal) {
                ("<", Some(literal)) if part.is_nullable => format!("({column} < {literal} OR {column} <=> NULL)"),
                (_, Some(literal)) => format!("{column} {operator} {literal}"),
                ("=", None) => format!("{column} <=> NULL"),
                (">", None) => format!("{column} IS NOT NULL"),
                (">=", None) => "TRUE".into(),
                (_, None) => "FALSE".into(),
            }
        };
        let alternatives = (0..point.len()).map(|last| {
            let operator = |index| match index {
                _ if index < last => "=",
                _ if last + 1 == point.len() => at_last,
                _ => strictly,
            };
            (0..=last)
                .map(|index| test(&self.0[index], operator(index), &point[index]))
                .collect::<Vec<_>>()
                .join(" AND ")
        });
        format!("({})", alternatives.collect::<Vec<_>>().join(" OR "))
    }
}
