//! Making a plan compare as MySQL does: text by its column's collation, and values of two types by MySQL's choice of
//! one. No column of the plan changes its name or type. Sorting is left to go by bytes.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, Result, ScalarValue, not_impl_err, plan_err};
use datafusion::functions_aggregate::expr_fn::min;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprSchemable, LogicalPlan, Operator, Projection, ScalarUDF, Subquery, cast, lit,
};
use ladle_core::{Collation, SqlType};
use ladle_values::calendar::MICROS_PER_DAY;

use crate::functions::coerce::{Class, parse_time};
use crate::lineage::{ColumnOrigin, Scope};
use crate::{QueryOptions, collated};

pub struct Comparer<'a> {
    pub settings: &'a QueryOptions,
    pub functions: &'a HashMap<String, Arc<ScalarUDF>>,
}

/// One side of a comparison.
struct Operand {
    expr: Expr,
    data_type: DataType,
    origins: Vec<ColumnOrigin>,
}

/// What the expressions of one node can see.
struct Context {
    schema: DFSchema,
    scope: Scope,
}

impl Context {
    /// MySQL orders JSON by what it holds, and here it is text.
    fn require_order(&self, expr: &Expr) -> Result<()> {
        let operand = self.operand(expr)?;
        if operand.data_type.is_string() && operand.origins.iter().any(|origin| origin.field.name() == "json_extract") {
            return plan_err!("a JSON value is put in order; CAST it to a number, or take its text with ->>");
        }
        Ok(())
    }

    fn operand(&self, expr: &Expr) -> Result<Operand> {
        Ok(Operand { expr: expr.clone(), data_type: expr.get_type(&self.schema)?, origins: self.scope.origins(expr) })
    }
}

impl Comparer<'_> {
    /// Rewrites the comparisons of a plan. `outer` holds the queries around it.
    pub fn rewrite(&self, plan: LogicalPlan, outer: &Scope) -> Result<LogicalPlan> {
        // Origins are looked for in the inputs as they were written.
        let context = Context { schema: merge_schema(&plan.inputs()), scope: outer.within(plan.inputs()) };
        let plan = plan.map_children(|input| self.rewrite(input, outer).map(Transformed::yes))?.data;
        let plan = match plan {
            LogicalPlan::Distinct(Distinct::All(input)) => {
                let aggregate = Aggregate::try_new(
                    input.clone(),
                    input.schema().columns().into_iter().map(Expr::Column).collect(),
                    Vec::new(),
                )?;
                return Ok(self.regroup(&aggregate, &context)?.unwrap_or(LogicalPlan::Distinct(Distinct::All(input))));
            }
            LogicalPlan::Sort(sort) => {
                sort.expr.iter().try_for_each(|term| context.require_order(&term.expr))?;
                LogicalPlan::Sort(sort)
            }
            LogicalPlan::Join(mut join) => {
                let (left, right) = (Scope(context.scope.0[..1].to_vec()), Scope(context.scope.0[1..2].to_vec()));
                let sides = [(join.left.schema(), left), (join.right.schema(), right)]
                    .map(|(schema, scope)| Context { schema: schema.as_ref().clone(), scope });
                for (left, right) in &mut join.on {
                    let operands = vec![sides[0].operand(left)?, sides[1].operand(right)?];
                    self.align(operands, &mut [left, right])?;
                }
                LogicalPlan::Join(join)
            }
            other => other,
        };
        let names = NamePreserver::new(&plan);
        let rewritten = plan.map_expressions(|expr| {
            let name = names.save(&expr);
            let expr = expr.transform_up(|expr| self.expression(expr, &context).map(Transformed::yes))?;
            Ok(expr.update_data(|expr| name.restore(expr)))
        });
        match rewritten?.data {
            LogicalPlan::Aggregate(aggregate) => {
                Ok(self.regroup(&aggregate, &context)?.unwrap_or(LogicalPlan::Aggregate(aggregate)))
            }
            other => Ok(other),
        }
    }

    fn expression(&self, mut expr: Expr, context: &Context) -> Result<Expr> {
        use Operator::*;
        let align = |sides: &mut [&mut Expr]| {
            self.align(sides.iter().map(|side| context.operand(side)).collect::<Result<_>>()?, sides)
        };
        let fold = |sides: &mut [&mut Expr]| {
            let operands = sides.iter().map(|side| context.operand(side)).collect::<Result<Vec<_>>>()?;
            let collation =
                self.collation(&operands).filter(|_| !operands.iter().any(|operand| operand.data_type.is_binary()));
            sides.iter_mut().for_each(|side| {
                **side = collation
                    .as_ref()
                    .map_or_else(|| self.call("to_text", side), |collation| collated::folded(collation, side.clone()))
            });
            Ok::<_, datafusion::error::DataFusionError>(())
        };
        let collation_of =
            |text: &Expr| Ok::<_, datafusion::error::DataFusionError>(self.text_collation(&context.operand(text)?));
        match &mut expr {
            Expr::BinaryExpr(binary)
                if matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom) =>
            {
                align(&mut [&mut binary.left, &mut binary.right])?;
            }
            Expr::Between(between) => align(&mut [&mut between.expr, &mut between.low, &mut between.high])?,
            Expr::InList(list) => align(&mut [&mut *list.expr].into_iter().chain(&mut list.list).collect::<Vec<_>>())?,
            Expr::Like(like) => fold(&mut [&mut like.expr, &mut like.pattern])?,
            Expr::InSubquery(test) => self.align_with_subquery(&mut test.expr, &mut test.subquery, context)?,
            Expr::SetComparison(test) => self.align_with_subquery(&mut test.expr, &mut test.subquery, context)?,
            Expr::Exists(datafusion::logical_expr::expr::Exists { subquery, .. }) | Expr::ScalarSubquery(subquery) => {
                subquery.subquery = Arc::new(self.rewrite(subquery.subquery.as_ref().clone(), &context.scope)?);
            }
            Expr::ScalarFunction(call) if call.name() == "locate" => {
                fold(&mut call.args.iter_mut().take(2).collect::<Vec<_>>())?
            }
            Expr::ScalarFunction(call) if call.name() == "join_distinct_texts" => {
                if let Some(collation) = self.collation(&[context.operand(&call.args[0])?]) {
                    return Ok(collated::joined_distinct(&collation, call.args.clone()));
                }
            }
            Expr::AggregateFunction(call) if call.params.distinct && call.func.name() == "count" => {
                self.key_each(&mut call.params.args, context)?
            }
            Expr::AggregateFunction(call) if matches!(call.func.name(), "min" | "max") => {
                call.params.args.iter().try_for_each(|value| context.require_order(value))?
            }
            Expr::WindowFunction(call) => {
                let chooses = matches!(call.fun.name(), "min" | "max");
                if chooses
                    && call.params.args.iter().any(|text| collation_of(text).is_ok_and(|collation| collation.is_some()))
                {
                    return not_impl_err!(
                        "MIN and MAX over a window cannot follow a text column's collation; use FIRST_VALUE"
                    );
                }
                self.key_each(&mut call.params.partition_by, context)?;
                // Texts that compare as equal must have one rank.
                for term in &mut call.params.order_by {
                    context.require_order(&term.expr)?;
                    if let Some(collation) = collation_of(&term.expr)? {
                        term.expr = collated::key_as_text(&collation, term.expr.clone());
                    }
                }
            }
            _ => {}
        }
        Ok(expr)
    }

    fn call(&self, name: &str, argument: &Expr) -> Expr {
        self.functions[name].call(vec![argument.clone()])
    }

    /// The collation of the first column among the operands, or the connection's if none of them is a column.
    fn collation(&self, operands: &[Operand]) -> Option<Arc<dyn Collation>> {
        let mut origins = operands.iter().flat_map(|operand| &operand.origins).peekable();
        if origins.peek().is_none() {
            return self.settings.collation.clone();
        }
        // Between a binary collation and another, MySQL takes the binary one.
        origins
            .filter_map(|origin| origin.collation.clone())
            .min_by_key(|collation| !collation.name().ends_with("_bin"))
    }

    fn text_collation(&self, operand: &Operand) -> Option<Arc<dyn Collation>> {
        operand.data_type.is_string().then(|| self.collation(std::slice::from_ref(operand))).flatten()
    }

    fn key_each(&self, exprs: &mut [Expr], context: &Context) -> Result<()> {
        for expr in exprs {
            if let Some(collation) = self.text_collation(&context.operand(expr)?) {
                *expr = collated::key(&collation, expr.clone());
            }
        }
        Ok(())
    }

    /// Puts each operand into its side, in a form that DataFusion compares as MySQL would.
    fn align(&self, operands: Vec<Operand>, sides: &mut [&mut Expr]) -> Result<()> {
        let classes: Vec<Class> = operands
            .iter()
            .map(|operand| Class::of(&operand.data_type))
            .filter(|class| *class != Class::Null)
            .collect();
        let any = |test: fn(Class) -> bool| classes.iter().any(|class| test(*class));
        let is_clock = |operand: &Operand| {
            matches!(operand.expr, Expr::Column(_))
                && operand.origins.iter().any(|origin| SqlType::of(&origin.field).is_time())
        };
        let literal = |operand: &Operand| match &operand.expr {
            Expr::Literal(value @ (ScalarValue::Utf8(Some(_)) | ScalarValue::Int64(Some(_))), _) => {
                Some(value.to_string())
            }
            _ => None,
        };
        let as_integer = |operand: &Operand| literal(operand).and_then(|text| text.trim().parse::<i64>().ok());
        let as_time = |operand: &Operand| literal(operand).map(|text| parse_time(&text, &self.settings.zone));
        let is_date = |operand: &Operand| {
            operand.data_type == DataType::Date32
                || as_time(operand).flatten().is_some_and(|micros| micros % MICROS_PER_DAY == 0)
        };
        let is_exact =
            |operand: &Operand| Class::of(&operand.data_type).digits().is_some() || as_integer(operand).is_some();
        let collation = self.collation(&operands);
        for (operand, side) in operands.iter().zip(sides) {
            let (class, own) = (Class::of(&operand.data_type), self.unquoted(&operand.expr));
            **side = match class {
                _ if any(Class::is_time) && as_time(operand) == Some(None) => {
                    return plan_err!("{own} is compared with a date, but is not written as yyyy-mm-dd");
                }
                _ if any(Class::is_time) && operands.iter().all(is_date) => {
                    if class == Class::Date {
                        own
                    } else {
                        self.call("date", &own)
                    }
                }
                // An instant that is left alone can be filtered by its table.
                _ if any(|class| class == Class::Instant)
                    && (self.settings.zone.to_fixed_offset().is_ok() || !any(|class| class != Class::Instant)) =>
                {
                    if class == Class::Instant {
                        own
                    } else {
                        self.call("to_instant", &own)
                    }
                }
                _ if any(Class::is_time) => {
                    if class == Class::WallTime {
                        own
                    } else {
                        self.functions["to_datetime"].call(vec![own, lit(6i64)])
                    }
                }
                _ if operands.iter().any(is_clock) => self.call("to_clock_micros", &own),
                _ if any(Class::is_number) && !operands.iter().all(is_exact) => {
                    if operand.data_type == DataType::Float64 { own } else { self.call("to_double", &own) }
                }
                _ if operand.data_type == DataType::Boolean => {
                    if operands.iter().all(|other| other.data_type == DataType::Boolean) {
                        own
                    } else {
                        cast(own, DataType::Int64)
                    }
                }
                Class::Text if any(Class::is_number) => as_integer(operand).map_or(own, lit),
                Class::Text if any(|class| class == Class::Bytes) => self.call("to_binary", &own),
                Class::Text | Class::Null
                    if any(|class| class == Class::Text) && !any(|class| class != Class::Text) =>
                {
                    match &collation {
                        Some(collation) => collated::key(collation, own),
                        None => own,
                    }
                }
                _ => own,
            };
        }
        Ok(())
    }

    /// MySQL compares a JSON string by what it holds.
    fn unquoted(&self, expr: &Expr) -> Expr {
        if matches!(expr, Expr::ScalarFunction(call) if call.name() == "json_extract") {
            self.call("json_unquote", expr)
        } else {
            expr.clone()
        }
    }

    fn align_with_subquery(&self, left: &mut Expr, subquery: &mut Subquery, context: &Context) -> Result<()> {
        let written = subquery.subquery.clone();
        let (column, field) =
            (Expr::Column(Column::from(written.schema().qualified_field(0))), written.schema().field(0));
        let operands = vec![
            context.operand(left)?,
            Operand {
                expr: column.clone(),
                data_type: field.data_type().clone(),
                origins: context.scope.of_output(&written, 0),
            },
        ];
        let mut right = column.clone();
        self.align(operands, &mut [left, &mut right])?;
        subquery.subquery = Arc::new(self.rewrite(written.as_ref().clone(), &context.scope)?);
        if right != column {
            subquery.subquery = Arc::new(LogicalPlan::Projection(Projection::try_new(
                vec![right.alias("compared")],
                subquery.subquery.clone(),
            )?));
        }
        Ok(())
    }

    /// Groups collated text by its key, with the least of a group's spellings standing for it, and makes MIN and MAX
    /// choose by the key. `None` if there is no such text.
    fn regroup(&self, aggregate: &Aggregate, context: &Context) -> Result<Option<LogicalPlan>> {
        let (mut groups, mut aggregates, mut outputs, mut has_changed) = (Vec::new(), Vec::new(), Vec::new(), false);
        for (index, expr) in aggregate.group_expr.iter().chain(&aggregate.aggr_expr).enumerate() {
            let (is_group, mut plain) = (index < aggregate.group_expr.len(), expr.clone().unalias());
            if let Expr::GroupingSet(sets) = &plain {
                let collated =
                    |expr: &&Expr| context.operand(expr).is_ok_and(|operand| self.text_collation(&operand).is_some());
                return if sets.distinct_expr().iter().any(collated) {
                    not_impl_err!("ROLLUP cannot follow a text column's collation; group by CAST(column AS BINARY)")
                } else {
                    Ok(None)
                };
            }
            let (qualifier, field) = aggregate.schema.qualified_field(index);
            let (own, inner) = (Expr::Column(Column::from((qualifier, field))), format!("collated {index}"));
            let chosen = match &mut plain {
                Expr::AggregateFunction(call) if matches!(call.func.name(), "min" | "max") => {
                    call.params.args.first_mut()
                }
                other => is_group.then_some(other),
            };
            let collation = chosen
                .as_ref()
                .map(|text| context.operand(text))
                .transpose()?
                .and_then(|operand| self.text_collation(&operand));
            let Some((text, collation)) = chosen.zip(collation) else {
                if is_group { &mut groups } else { &mut aggregates }.push(expr.clone());
                outputs.push(own);
                continue;
            };
            has_changed = true;
            let mut output = Expr::Column(Column::new_unqualified(&inner));
            if is_group {
                groups.push(collated::key(&collation, text.clone()).alias(format!("key {index}")));
                aggregates.push(min(text.clone()).alias(inner));
            } else {
                *text = collated::tagged(&collation, text.clone());
                aggregates.push(plain.alias(inner));
                output = cast(collated::untagged(output), field.data_type().clone());
            }
            outputs.push(output.alias_qualified(qualifier.cloned(), field.name()));
        }
        if !has_changed {
            return Ok(None);
        }
        let grouped = LogicalPlan::Aggregate(Aggregate::try_new(aggregate.input.clone(), groups, aggregates)?);
        Ok(Some(LogicalPlan::Projection(Projection::try_new(outputs, Arc::new(grouped))?)))
    }
}
