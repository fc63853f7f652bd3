//! The conditions that a table can be asked to apply as it is scanned.

use std::cmp::Ordering;

/// How precisely a table can apply a filter itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Applies {
    Not,
    /// It keeps every row that passes, and maybe more.
    Loosely,
    Exactly,
}

/// A condition on rows. Columns are given by their indices in the table.
#[derive(Debug, Clone)]
pub enum Filter {
    /// The value is text, as MySQL writes the column's type. Text compares by the column's collation.
    Compare {
        column: usize,
        operator: Comparison,
        value: String,
    },
    IsNull {
        column: usize,
        negated: bool,
    },
    All(Vec<Filter>),
    Any(Vec<Filter>),
}

impl Filter {
    /// Gives the filter as an SQL condition, and how precisely that matches it. `single` does the same for one
    /// comparison or NULL test.
    pub fn as_sql(&self, single: &dyn Fn(&Self) -> Option<(String, Applies)>) -> Option<(String, Applies)> {
        let (parts, word) = match self {
            Self::All(parts) => (parts, " AND "),
            Self::Any(parts) => (parts, " OR "),
            _ => return single(self),
        };
        let (conditions, closeness): (Vec<String>, Vec<Applies>) =
            parts.iter().map(|part| part.as_sql(single)).collect::<Option<_>>()?;
        Some((format!("({})", conditions.join(word)), closeness.into_iter().min()?))
    }
}

/// It displays as in SQL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Comparison {
    #[strum(to_string = "=")]
    Equal,
    #[strum(to_string = "<>")]
    NotEqual,
    #[strum(to_string = "<")]
    Less,
    #[strum(to_string = "<=")]
    LessOrEqual,
    #[strum(to_string = ">")]
    Greater,
    #[strum(to_string = ">=")]
    GreaterOrEqual,
}

impl Comparison {
    /// Whether the comparison is true when its left value compares to its right one as `order` says.
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}
