//! Columns that MySQL lets a grouped query use because the GROUP BY determines them: through a table's primary key,
//! and through equalities in WHERE and in joins. They are added to the GROUP BY, which changes no group.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::*;
use ladle_core::{Table, is_key};

use super::build::{name_of, without_parentheses};

const AGGREGATES: [&str; 9] =
    ["count", "sum", "min", "max", "array_agg", "stddev_pop", "stddev_samp", "var_pop", "var_samp"];

/// A table's alias and a column's name.
type Column = (String, String);

pub fn constraint_of(operator: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    use JoinOperator::*;
    match operator {
        Join(constraint)
        | Inner(constraint)
        | Left(constraint)
        | LeftOuter(constraint)
        | Right(constraint)
        | RightOuter(constraint)
        | FullOuter(constraint)
        | CrossJoin(constraint)
        | StraightJoin(constraint) => Some(constraint),
        _ => None,
    }
}

pub fn add_dependent_columns(body: &mut SetExpr, ordered_by: &[Expr], tables: &HashMap<String, Arc<dyn Table>>) {
    match body {
        SetExpr::Select(select) => extend(select, ordered_by, tables),
        SetExpr::SetOperation { left, right, .. } => {
            [left, right].into_iter().for_each(|side| add_dependent_columns(side, &[], tables))
        }
        _ => {}
    }
}

fn extend(select: &mut Select, ordered_by: &[Expr], tables: &HashMap<String, Arc<dyn Table>>) {
    let scope = FromTables::of(select, tables);
    let rules = scope.rules(select);
    let GroupByExpr::Expressions(terms, _) = &mut select.group_by else { return };
    if terms.is_empty() || matches!(terms[0], Expr::Rollup(_)) {
        return;
    }
    let item = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr.clone()),
        _ => None,
    };
    // A term may also be a position or an alias of the select list.
    let meant = |term: &Expr| {
        match term {
        Expr::Value(position) => item(select.projection.get(position.to_string().parse::<usize>().ok()?.checked_sub(1)?)?),
        _ if scope.column(term).is_some() => Some(term.clone()),
        _ => item(select.projection.iter().find(|item| matches!((item, term), (SelectItem::ExprWithAlias { alias, .. }, Expr::Identifier(name)) if alias == name))?),
    }
    };
    let grouped: HashSet<Column> = terms.iter().filter_map(meant).filter_map(|term| scope.column(&term)).collect();
    let mut known = grouped.clone();
    while let Some((_, follows)) = rules.iter().find(|(given, follows)| {
        given.iter().all(|column| known.contains(column)) && !follows.iter().all(|column| known.contains(column))
    }) {
        known.extend(follows.iter().cloned());
    }

    let mut used = Unaggregated { scope: &scope, depth: 0, columns: Vec::new() };
    for expr in select.projection.iter().filter_map(item).chain(select.having.clone()).chain(ordered_by.iter().cloned())
    {
        let _ = Visit::visit(&expr, &mut used);
    }
    for wildcard in &select.projection {
        let is_meant = |alias: &String| match wildcard {
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                name.0.last().and_then(ObjectNamePart::as_ident).is_some_and(|name| name.value == *alias)
            }
            other => matches!(other, SelectItem::Wildcard(_)),
        };
        used.columns
            .extend(scope.0.iter().filter(|table| is_meant(&table.alias)).flat_map(|table| table.named(|_| true)));
    }
    let mut added = grouped;
    for (table, column) in
        used.columns.into_iter().filter(|column| known.contains(column) && added.insert(column.clone()))
    {
        terms.push(Expr::CompoundIdentifier(vec![Ident::with_quote('`', table), Ident::with_quote('`', column)]));
    }
}

/// The tables of a FROM clause that are known, without derived ones.
struct FromTables(Vec<FromTable>);

struct FromTable {
    alias: String,
    /// Each column's name, and whether it is in the primary key.
    columns: Vec<(String, bool)>,
}

impl FromTable {
    fn named(&self, is_wanted: impl Fn(bool) -> bool) -> Vec<Column> {
        self.columns
            .iter()
            .filter(|(_, is_key)| is_wanted(*is_key))
            .map(|(name, _)| (self.alias.clone(), name.clone()))
            .collect()
    }
}

fn alias_of(factor: &TableFactor) -> Option<&String> {
    if let TableFactor::Table { alias: Some(alias), .. } = factor { Some(&alias.name.value) } else { None }
}

impl FromTables {
    fn of(select: &Select, tables: &HashMap<String, Arc<dyn Table>>) -> Self {
        let factors = select
            .from
            .iter()
            .flat_map(|from| [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation)));
        let named = |factor: &TableFactor| {
            let TableFactor::Table { name, .. } = factor else { return None };
            let schema = tables.get(&name.0.first()?.as_ident()?.value)?.schema();
            Some(FromTable {
                alias: alias_of(factor)?.clone(),
                columns: schema.fields().iter().map(|field| (field.name().to_lowercase(), is_key(field))).collect(),
            })
        };
        Self(factors.filter_map(named).collect())
    }

    fn find(&self, alias: Option<&str>, name: &str) -> Option<Column> {
        let has = |table: &&FromTable| {
            alias.is_none_or(|alias| alias == table.alias) && table.columns.iter().any(|(own, _)| own == name)
        };
        self.0.iter().find(has).map(|table| (table.alias.clone(), name.to_owned()))
    }

    fn column(&self, expr: &Expr) -> Option<Column> {
        match without_parentheses(expr) {
            Expr::Identifier(name) => self.find(None, &name.value),
            Expr::CompoundIdentifier(parts) if let [table, name] = &parts[..] => {
                self.find(Some(&table.value), &name.value)
            }
            _ => None,
        }
    }

    /// The pairs of columns that a condition makes equal, with `None` for a constant; and whether that is all it says.
    fn equalities(&self, condition: &Expr, found: &mut Vec<[Option<Column>; 2]>) -> bool {
        let is_plain = |side: &Expr| self.column(side).is_some() || matches!(side, Expr::Value(_));
        match without_parentheses(condition) {
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                self.equalities(left, found) & self.equalities(right, found)
            }
            Expr::BinaryOp { left, op: BinaryOperator::Eq, right } if is_plain(left) && is_plain(right) => {
                found.push([self.column(left), self.column(right)]);
                true
            }
            _ => false,
        }
    }

    /// Which columns determine which.
    fn rules(&self, select: &mut Select) -> Vec<(Vec<Column>, Vec<Column>)> {
        let keyed = self.0.iter().map(|table| (table.named(|is_key| is_key), table.named(|_| true)));
        let mut rules: Vec<_> = keyed.filter(|(key, _)| !key.is_empty()).collect();
        let mut inner = Vec::new();
        select.selection.iter().for_each(|condition| _ = self.equalities(condition, &mut inner));
        for join in select.from.iter_mut().flat_map(|from| &mut from.joins) {
            let (right, mut pairs) = (alias_of(&join.relation).cloned().unwrap_or_default(), Vec::new());
            let is_inner = matches!(
                join.join_operator,
                JoinOperator::Join(_) | JoinOperator::Inner(_) | JoinOperator::CrossJoin(_)
            );
            let is_left = matches!(join.join_operator, JoinOperator::Left(_) | JoinOperator::LeftOuter(_));
            let is_all = match constraint_of(&mut join.join_operator) {
                Some(JoinConstraint::On(condition)) => self.equalities(condition, &mut pairs),
                Some(JoinConstraint::Using(names)) => {
                    let names = names.iter().filter_map(|name| name.0.first()?.as_ident());
                    pairs
                        .extend(names.map(|name| [self.find(None, &name.value), self.find(Some(&right), &name.value)]));
                    pairs.iter().flatten().all(Option::is_some) || pairs.drain(..).count() == 0
                }
                _ => false,
            };
            if is_inner {
                inner.extend(pairs);
            } else if is_left && is_all {
                // Whether there is a match at all depends on every column of the left side that is compared.
                let (follows, given) = pairs.into_iter().flatten().flatten().partition(|(table, _)| *table == right);
                rules.push((given, follows));
            }
        }
        rules.extend(
            inner
                .into_iter()
                .flat_map(|[a, b]| [(a.clone(), b.clone()), (b, a)])
                .map(|(a, b)| (a.into_iter().collect(), b.into_iter().collect())),
        );
        rules
    }
}

/// Collects the columns outside of aggregates and subqueries.
struct Unaggregated<'a> {
    scope: &'a FromTables,
    depth: usize,
    columns: Vec<Column>,
}

fn hides_columns(expr: &Expr) -> bool {
    match expr {
        Expr::Function(function) => function.over.is_none() && AGGREGATES.contains(&name_of(function).as_str()),
        other => matches!(other, Expr::Subquery(_) | Expr::Exists { .. }),
    }
}

impl Visitor for Unaggregated<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        self.depth += usize::from(hides_columns(expr));
        self.columns.extend(self.scope.column(expr).filter(|_| self.depth == 0));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        self.depth -= usize::from(hides_columns(expr));
        ControlFlow::Continue(())
    }
}
