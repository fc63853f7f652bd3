//! What the text of a user's query says of its rows.

use std::ops::ControlFlow;

use arrow_schema::Schema;
use ladle_core::Job;
use ladle_values::convert::find_column;
use sqlparser::ast::{
    Expr, GroupByExpr, Ident, LimitClause, ObjectName, Query, Select, SelectItem, SelectItemQualifiedWildcardKind,
    SetExpr, Statement, TableFactor, Visit, Visitor,
};
use sqlparser::dialect::{Dialect, GenericDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;

use super::{Database, Lexicon, Product, ReadOptions, Selection};

pub struct ParsedQuery {
    sql: String,
    product: Product,
    /// `None` for SQL that only the server understands.
    pub(super) tree: Option<Box<Query>>,
}

/// The columns of a result that hold a table's primary key.
#[derive(Default)]
pub struct ResultKey {
    pub columns: Vec<usize>,
    /// Whether the query reads no other table, so that no two rows share the key.
    pub is_unique: bool,
}

impl ParsedQuery {
    pub fn new(sql: &str, product: Product) -> Self {
        let sql = product.lexicon().fill_conditions(sql, "1 = 1");
        let own: &dyn Dialect = match product {
            Product::MySql => &MySqlDialect {},
            Product::Postgres => &PostgreSqlDialect {},
            Product::Sqlite => &SQLiteDialect {},
        };
        let parse = |dialect: &dyn Dialect| match Parser::parse_sql(dialect, &sql).ok()?.pop()? {
            Statement::Query(query) => Some(query),
            Statement::CreateView(view) if view.columns.is_empty() => Some(view.query),
            _ => None,
        };
        // The server runs what is in these comments.
        let hides_sql = product == Product::MySql && sql.contains("/*!");
        let tree = parse(own).or_else(|| parse(&GenericDialect {})).filter(|_| !hides_sql);
        Self { sql, product, tree }
    }

    /// The clause, if there is one, by which only some of the rows that have `column` are in the result.
    pub fn row_limit(&self, column: &str) -> Option<&'static str> {
        let Some(tree) = &self.tree else {
            let has = |word: &&str| self.product.lexicon().has_keyword(&self.sql, &[word]);
            return ["LIMIT", "FETCH", "OFFSET", "TABLESAMPLE"].into_iter().find(has);
        };
        let qualifier = select_of(tree).and_then(|select| origin(select, column)).and_then(|(table, _)| table);
        tree.visit(&mut LimitFinder { column, qualifier, places: Vec::new() }).break_value()
    }

    /// The key of the table that `column` comes from, if the result has all of it. `schema` is the result's.
    pub fn key_beside(&self, column: &str, schema: &Schema, database: &Database, job: &Job) -> Option<ResultKey> {
        let tree = self.tree.as_deref().filter(|tree| tree.with.is_none())?;
        let select = select_of(tree)?;
        let (qualifier, own_name) = origin(select, column)?;
        let factors: Vec<&TableFactor> = (select.from.iter())
            .flat_map(|from| [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation)))
            .collect();
        let (label, key) = factors.iter().find_map(|factor| {
            let TableFactor::Table { name, alias, args: None, .. } = factor else { return None };
            let label = alias.as_ref().map(|alias| &alias.name).or(last_part(name))?;
            if qualifier.is_some_and(|qualifier| !is_same(qualifier, &label.value)) {
                return None;
            }
            // An account that may read only some of the table's columns learns no key.
            let table = database.source(&Selection::table(&self.spell(name)), &ReadOptions::default(), job).ok()?;
            find_column(table.schema().fields().iter().map(|field| field.name().as_str()), own_name)?;
            Some((label, table.key()))
        })?;
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let is_own = |table: Option<&Ident>| table.is_none_or(|table| is_same(table, &label.value));
        let place = |part: &String| {
            let name = select.projection.iter().find_map(|item| match reference(item) {
                Some((table, own)) if is_own(table) && is_same(own, part) => Some(result_name(item)?.value.as_str()),
                None if is_wildcard(item) && is_own(wildcard_table(item)) => Some(part.as_str()),
                _ => None,
            })?;
            find_column(names(), name).filter(|_| names().filter(|own| own.eq_ignore_ascii_case(name)).count() == 1)
        };
        let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(by, _) if by.is_empty());
        let columns: Vec<usize> = key.iter().map(place).collect::<Option<_>>()?;
        Some(ResultKey { is_unique: !columns.is_empty() && factors.len() == 1 && !is_grouped, columns })
    }

    /// A table's name as a selection takes it.
    fn spell(&self, name: &ObjectName) -> String {
        let parts = name.0.iter().filter_map(|part| part.as_ident()).map(|part| match part.quote_style {
            None if self.product == Product::Postgres => part.value.to_ascii_lowercase(),
            _ => part.value.clone(),
        });
        parts.collect::<Vec<_>>().join(".")
    }
}

impl Product {
    pub(super) fn lexicon(self) -> Lexicon {
        if self == Self::MySql { Lexicon::MySql } else { Lexicon::Standard }
    }
}

pub(super) fn select_of(query: &Query) -> Option<&Select> {
    match query.body.as_ref() {
        SetExpr::Select(select) => Some(select),
        SetExpr::Query(inner) if inner.with.is_none() => select_of(inner),
        _ => None,
    }
}

fn is_same(name: &Ident, other: &str) -> bool {
    name.value.eq_ignore_ascii_case(other)
}

fn last_part(name: &ObjectName) -> Option<&Ident> {
    name.0.last()?.as_ident()
}

pub(super) fn is_wildcard(item: &SelectItem) -> bool {
    matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
}

fn wildcard_table(item: &SelectItem) -> Option<&Ident> {
    match item {
        SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => last_part(name),
        _ => None,
    }
}

/// The table, if it is named, and the column, of an item that is only a column.
fn reference(item: &SelectItem) -> Option<(Option<&Ident>, &Ident)> {
    let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item else { return None };
    match expr {
        Expr::Identifier(column) => Some((None, column)),
        Expr::CompoundIdentifier(parts) => Some((parts.iter().nth_back(1), parts.last()?)),
        _ => None,
    }
}

fn result_name(item: &SelectItem) -> Option<&Ident> {
    match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(alias),
        _ => reference(item).map(|(_, column)| column),
    }
}

/// Where a column of the result comes from: its table, if the query says, and its name there.
fn origin<'a>(select: &'a Select, column: &'a str) -> Option<(Option<&'a Ident>, &'a str)> {
    let items = || select.projection.iter();
    if let Some(item) = items().find(|item| result_name(item).is_some_and(|name| is_same(name, column))) {
        return reference(item).map(|(table, own)| (table, own.value.as_str()));
    }
    let mut wildcards = items().filter(|item| is_wildcard(item));
    let first = wildcards.next()?;
    Some((wildcard_table(first).filter(|_| wildcards.next().is_none()), column))
}

/// What a part of a query is there for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum QueryRole {
    Rows,
    /// It picks rows by a list, as `IN` does.
    List,
    /// It is joined to the rows that have the column.
    Joined,
    /// It gives values for each row, so that a limit in it leaves out none.
    Lookup,
}

struct LimitFinder<'a> {
    column: &'a str,
    /// The table that the column comes from, if the query says.
    qualifier: Option<&'a Ident>,
    places: Vec<QueryRole>,
}

impl LimitFinder<'_> {
    fn enter(&mut self, place: impl FnOnce(QueryRole) -> QueryRole) -> ControlFlow<&'static str> {
        let outer = self.places.last().copied().unwrap_or(QueryRole::Rows);
        self.places.push(if outer == QueryRole::Lookup { outer } else { place(outer) });
        ControlFlow::Continue(())
    }

    fn leave(&mut self) -> ControlFlow<&'static str> {
        self.places.pop();
        ControlFlow::Continue(())
    }

    fn may_give_column(&self, query: &Query) -> bool {
        let gives = |item: &SelectItem| {
            let names = result_name(item).into_iter().chain(reference(item).map(|(_, own)| own));
            is_wildcard(item) || names.into_iter().any(|name| is_same(name, self.column))
        };
        select_of(query).is_none_or(|select| select.projection.iter().any(gives))
    }
}

/// The clause that limits a query's rows, and whether it leaves just one row.
fn limit_of(query: &Query) -> Option<(&'static str, bool)> {
    let is = |count: &Expr, texts: &[&str]| texts.contains(&count.to_string().as_str());
    match (&query.limit_clause, &query.fetch) {
        (_, Some(fetch)) => Some(("FETCH", fetch.quantity.as_ref().is_none_or(|count| is(count, &["1"])))),
        (Some(LimitClause::OffsetCommaLimit { limit, .. }), _) => Some(("LIMIT", is(limit, &["1"]))),
        // These are the ways to say that there is no limit.
        (Some(LimitClause::LimitOffset { limit: Some(limit), .. }), _)
            if !is(limit, &["NULL", "-1", "18446744073709551615"]) =>
        {
            Some(("LIMIT", is(limit, &["1"])))
        }
        (Some(LimitClause::LimitOffset { offset: Some(offset), .. }), _) if !is(&offset.value, &["0"]) => {
            Some(("OFFSET", false))
        }
        _ => None,
    }
}

impl Visitor for LimitFinder<'_> {
    type Break = &'static str;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        match (limit_of(query), self.places.last()) {
            (None, _) | (_, Some(QueryRole::Lookup)) | (Some((_, true)), Some(QueryRole::Joined)) => {}
            // One row without the column, such as the latest rate, is the same for all rows.
            (Some((_, true)), Some(_)) if !self.may_give_column(query) => {}
            (Some((clause, _)), _) => return ControlFlow::Break(clause),
        }
        self.enter(|outer| if outer == QueryRole::Joined { outer } else { QueryRole::Rows })
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Self::Break> {
        self.leave()
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Self::Break> {
        match factor {
            TableFactor::Table { sample: Some(_), .. } if self.places.last() != Some(&QueryRole::Lookup) => {
                ControlFlow::Break("TABLESAMPLE")
            }
            TableFactor::Derived { lateral, subquery, alias, .. } => {
                let is_outermost = self.places.len() == 1;
                let is_other = match (self.qualifier.filter(|_| is_outermost), alias) {
                    (Some(table), Some(alias)) => !is_same(table, &alias.name.value),
                    _ => !self.may_give_column(subquery),
                };
                self.enter(|outer| match (is_other, lateral) {
                    (true, true) => QueryRole::Lookup,
                    (true, false) => QueryRole::Joined,
                    (false, _) => outer,
                })
            }
            _ => self.enter(|outer| outer),
        }
    }

    fn post_visit_table_factor(&mut self, _: &TableFactor) -> ControlFlow<Self::Break> {
        self.leave()
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Self::Break> {
        self.enter(|outer| match expr {
            Expr::InSubquery { .. } | Expr::AnyOp { .. } | Expr::AllOp { .. } => QueryRole::List,
            Expr::Subquery(_) | Expr::Exists { .. } | Expr::Function(_) if outer != QueryRole::List => {
                QueryRole::Lookup
            }
            _ => outer,
        })
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Self::Break> {
        self.leave()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_found_under_any_wrapping_and_never_in_text() {
        let mut random = fastrand::Rng::with_seed(3);
        let wrappings = [
            "SELECT * FROM ({}) AS d",
            "WITH w AS ({}) SELECT * FROM w",
            "({})",
            "SELECT id FROM t UNION ALL ({})",
            "SELECT id FROM t WHERE id IN ({}) AND name <> 'limit 5' /* OFFSET 1 */",
        ];
        let endings = [
            ("", None),
            ("OFFSET 0", None),
            ("LIMIT 5", Some("LIMIT")),
            ("OFFSET 2", Some("OFFSET")),
            ("FETCH FIRST 3 ROWS ONLY", Some("FETCH")),
        ];
        for _ in 0..300 {
            let (ending, expected) = random.choice(endings).unwrap();
            let mut sql = format!("SELECT id FROM t WHERE (SELECT a FROM u LIMIT 1) > 0 ORDER BY id {ending}");
            (0..random.usize(..4)).for_each(|_| sql = random.choice(wrappings).unwrap().replace("{}", &sql));
            assert_eq!(ParsedQuery::new(&sql, Product::Postgres).row_limit("id"), expected, "{sql}");
        }
    }
}
