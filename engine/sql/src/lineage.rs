//! Which table's column an expression's value comes from, for that column decides how the value compares.

use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::common::Column;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan};
use ladle_core::Collation;

use crate::scan::Provider;

/// Functions whose result has nothing of their arguments' collation.
const FRESH_TEXTS: [&str; 2] = ["to_binary", "date_format"];

#[derive(Clone)]
pub struct ColumnOrigin {
    pub field: Field,
    pub collation: Option<Arc<dyn Collation>>,
}

/// The plans whose columns an expression can name: a node's inputs, and then those of the queries around it.
#[derive(Clone, Default)]
pub struct Scope(pub Vec<Arc<LogicalPlan>>);

impl Scope {
    pub fn within(&self, inputs: Vec<&LogicalPlan>) -> Self {
        Self(inputs.into_iter().map(|input| Arc::new(input.clone())).chain(self.0.iter().cloned()).collect())
    }

    /// The text columns that the value is made of, in order.
    pub fn origins(&self, expr: &Expr) -> Vec<ColumnOrigin> {
        let of_all = |exprs: &mut dyn Iterator<Item = &Expr>| exprs.flat_map(|expr| self.origins(expr)).collect();
        match expr {
            Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => self
                .0
                .iter()
                .find_map(|plan| Some(self.of_output(plan, plan.schema().maybe_index_of_column(column)?)))
                .unwrap_or_default(),
            Expr::ScalarSubquery(subquery) => self.of_output(&subquery.subquery, 0),
            Expr::Case(case) => {
                of_all(&mut case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr).map(AsRef::as_ref))
            }
            Expr::ScalarFunction(call) if call.name().starts_with("json_") => vec![ColumnOrigin {
                field: Field::new(call.name(), datafusion::arrow::datatypes::DataType::Utf8, true),
                collation: None,
            }],
            Expr::ScalarFunction(call) if FRESH_TEXTS.contains(&call.name()) => Vec::new(),
            Expr::ScalarFunction(call) => of_all(&mut call.args.iter().skip(usize::from(call.name() == "if"))),
            Expr::AggregateFunction(call) => of_all(&mut call.params.args.iter()),
            Expr::WindowFunction(call) => of_all(&mut call.params.args.iter()),
            Expr::Alias(_) | Expr::Cast(_) => {
                let mut origins = Vec::new();
                let _ = expr.apply_children(|child| {
                    origins.extend(self.origins(child));
                    Ok(TreeNodeRecursion::Continue)
                });
                origins
            }
            _ => Vec::new(),
        }
    }

    pub fn of_output(&self, plan: &LogicalPlan, index: usize) -> Vec<ColumnOrigin> {
        let inner = || self.within(plan.inputs());
        let computed = |expr: Option<&Expr>| expr.map(|expr| inner().origins(expr)).unwrap_or_default();
        let by_name = || inner().origins(&Expr::Column(Column::from(plan.schema().qualified_field(index))));
        match plan {
            LogicalPlan::TableScan(scan) => {
                let provider = source_as_provider(&scan.source).ok();
                let provider = provider.as_ref().and_then(|provider| provider.downcast_ref::<Provider>());
                let origin = provider.map(|provider| ColumnOrigin {
                    field: provider.table.schema().field(index).clone(),
                    collation: provider.table.collation(index),
                });
                origin.into_iter().filter(|origin| origin.field.data_type().is_string()).collect()
            }
            LogicalPlan::Projection(projection) => computed(projection.expr.get(index)),
            LogicalPlan::Aggregate(aggregate)
                if aggregate.group_expr.iter().any(|expr| matches!(expr, Expr::GroupingSet(_))) =>
            {
                by_name()
            }
            LogicalPlan::Aggregate(aggregate) => {
                computed(aggregate.group_expr.iter().chain(&aggregate.aggr_expr).nth(index))
            }
            LogicalPlan::Window(window) if index >= window.input.schema().fields().len() => {
                computed(window.window_expr.get(index - window.input.schema().fields().len()))
            }
            LogicalPlan::Join(_) => by_name(),
            _ => plan
                .inputs()
                .into_iter()
                .filter(|input| index < input.schema().fields().len())
                .flat_map(|input| self.of_output(input, index))
                .collect(),
        }
    }
}
