//! Plans that DataFusion would run, but to another answer than MySQL's.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

/// Where a CASE or UNION mixes floats and decimals, DataFusion rounds the floats. The plan must have its casts.
pub fn require_unrounded_floats(plan: &LogicalPlan) -> Result<()> {
    let check = |node: &LogicalPlan| {
        let schema = merge_schema(&node.inputs());
        let rounds = |expr: &Expr| {
            Ok(matches!(expr, Expr::Cast(cast) if cast.field.data_type().is_decimal()
                && cast.expr.get_type(&schema).is_ok_and(|from| from.is_floating())))
        };
        node.apply_expressions(|expr| match expr.exists(rounds)? {
            true => plan_err!("a CASE or UNION mixes floats and decimals; CAST them all to DOUBLE or to DECIMAL"),
            false => Ok(TreeNodeRecursion::Continue),
        })
    };
    plan.apply_with_subqueries(check).map(drop)
}
