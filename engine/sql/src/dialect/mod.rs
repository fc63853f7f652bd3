//! MySQL's dialect, rewritten into what DataFusion plans to the same effect.

mod build;
mod expressions;
mod grouping;
mod tokens;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::*;
use datafusion::sql::sqlparser::dialect::MySqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Tokenizer;
use ladle_core::{Error, Result, Setting, Table};

use crate::Catalog;

/// A statement whose names are all in lower case.
pub struct Rewritten {
    pub statement: Statement,
    pub tables: HashMap<String, Arc<dyn Table>>,
    /// The names of the result's columns as the user wrote them, by their lower case.
    pub spellings: HashMap<String, String>,
    pub is_ordered: bool,
}

pub fn rewrite(sql: &str, catalog: &dyn Catalog) -> Result<Rewritten> {
    let invalid = |cause: &dyn std::fmt::Display| Error::usage(format!("the SQL is not valid: {cause}"));
    let tokens = Tokenizer::new(&MySqlDialect {}, sql)
        .tokenize_with_location()
        .map_err(|cause| invalid(&cause).with_cause(cause))?;
    let statements = Parser::new(&MySqlDialect {})
        .with_tokens_with_locations(tokens::bind_tightly(tokens))
        .parse_statements()
        .map_err(|cause| invalid(&cause.to_string().replace("sql parser error: ", "")).with_cause(cause))?;
    let Ok([mut statement @ Statement::Query(_)]) = <[Statement; 1]>::try_from(statements) else {
        return Err(invalid(&"it must be one SELECT"));
    };
    let is_ordered = matches!(&statement, Statement::Query(query) if query.order_by.is_some());
    let mut rewriter =
        Rewriter { catalog, tables: HashMap::new(), spellings: HashMap::new(), common_tables: Vec::new() };
    if let ControlFlow::Break(error) = VisitMut::visit(&mut statement, &mut rewriter) {
        return Err(error);
    }
    Ok(Rewritten { statement, tables: rewriter.tables, spellings: rewriter.spellings, is_ordered })
}

struct Rewriter<'a> {
    catalog: &'a dyn Catalog,
    tables: HashMap<String, Arc<dyn Table>>,
    spellings: HashMap<String, String>,
    /// The names that WITH clauses have given so far.
    common_tables: Vec<String>,
}

/// Puts the name in lower case, and quotes it so that DataFusion leaves it as it is.
fn lower(name: &mut Ident) {
    (name.value, name.quote_style) = (name.value.to_lowercase(), Some('`'));
}

fn lower_object(name: &mut ObjectName) {
    name.0.iter_mut().for_each(|part| {
        if let ObjectNamePart::Identifier(part) = part {
            lower(part)
        }
    });
}

fn place(name: &Ident) -> String {
    format!("at line {}, column {}", name.span.start.line, name.span.start.column)
}

fn lacks(what: impl std::fmt::Display) -> Error {
    Error::usage(format!(
        "the SQL has {what}, which ladle lacks; an import with {} runs SQL in the database",
        Setting("query")
    ))
}

/// Whether there is an INTERSECT ALL or EXCEPT ALL, for which DataFusion would keep or drop all of a row's copies.
fn counts_duplicates(body: &SetExpr) -> bool {
    matches!(body, SetExpr::SetOperation { op, set_quantifier, left, right }
        if (*op != SetOperator::Union && *set_quantifier == SetQuantifier::All) || counts_duplicates(left) || counts_duplicates(right))
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl Rewriter<'_> {
    fn name_column(&mut self, name: &mut Ident) {
        self.spellings.entry(name.value.to_lowercase()).or_insert_with(|| name.value.clone());
        lower(name);
    }

    fn name_table(&mut self, alias: &mut TableAlias) {
        lower(&mut alias.name);
        alias.columns.iter_mut().for_each(|column| self.name_column(&mut column.name));
    }

    /// Looks the table up, and leaves its name as one identifier.
    fn resolve(&mut self, name: &mut ObjectName, alias: &mut Option<TableAlias>) -> Result<()> {
        let parts: Vec<&Ident> = name.0.iter().filter_map(ObjectNamePart::as_ident).collect();
        let (Some(&first), Some(&last)) = (parts.first(), parts.last()) else { return Ok(()) };
        let typed = parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
        let key = typed.to_lowercase();
        // Tables may differ in case alone, so each spelling is a table of its own, under a lower-case alias.
        let known_as = if self.common_tables.contains(&key) { key } else { format!("{typed} ") };
        if known_as.ends_with(' ') && !self.tables.contains_key(&known_as) {
            let table =
                self.catalog.table(&typed).map_err(|error| error.context(format!("table {typed} {}", place(first))))?;
            self.tables.insert(known_as.clone(), table);
        }
        alias.get_or_insert(TableAlias { explicit: true, name: last.clone(), columns: Vec::new(), at: None });
        *name = ObjectName::from(vec![Ident { value: known_as, quote_style: Some('`'), span: first.span }]);
        Ok(())
    }
}

impl VisitorMut for Rewriter<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        if counts_duplicates(&query.body) {
            return ControlFlow::Break(lacks("EXCEPT ALL or INTERSECT ALL"));
        }
        for table in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            self.name_table(&mut table.alias);
            self.common_tables.push(table.alias.name.value.clone());
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let ordered_by: Vec<Expr> = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(OrderByKind::Expressions(terms)) => terms.iter().map(|term| term.expr.clone()).collect(),
            _ => Vec::new(),
        };
        grouping::add_dependent_columns(&mut query.body, &ordered_by, &self.tables);
        ControlFlow::Continue(())
    }

    /// Names each expression by its own text, as MySQL does, before that text is rewritten.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) = item
                && !matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
            {
                *item = SelectItem::ExprWithAlias {
                    alias: Ident::new(build::without_parentheses(expr).to_string()),
                    expr: expr.clone(),
                };
            }
            match item {
                SelectItem::ExprWithAlias { alias, .. } => self.name_column(alias),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                    lower_object(table)
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        select.selection.iter_mut().chain(&mut select.having).for_each(expressions::make_condition);
        for constraint in select
            .from
            .iter_mut()
            .flat_map(|from| &mut from.joins)
            .filter_map(|join| grouping::constraint_of(&mut join.join_operator))
        {
            match constraint {
                JoinConstraint::On(condition) => expressions::make_condition(condition),
                JoinConstraint::Using(columns) => columns.iter_mut().for_each(lower_object),
                _ => {}
            }
        }
        if let GroupByExpr::Expressions(terms, modifiers) = &mut select.group_by
            && modifiers.pop_if(|modifier| *modifier == GroupByWithModifier::Rollup).is_some()
        {
            *terms = vec![Expr::Rollup(terms.drain(..).map(|term| vec![term]).collect())];
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        if let TableFactor::Table { name, alias, args: None, .. } = factor {
            flow(self.resolve(name, alias))?;
        }
        if let TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } = factor
        {
            self.name_table(alias);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match expr {
            Expr::Identifier(name) => lower(name),
            Expr::CompoundIdentifier(parts) => {
                parts.drain(..parts.len().saturating_sub(2));
                parts.iter_mut().for_each(lower);
            }
            _ => return flow(expressions::rewrite(expr)),
        }
        ControlFlow::Continue(())
    }
}
