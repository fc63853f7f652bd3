//! DataFusion's filters as those that a table may apply itself.

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator};
use jiff::tz::TimeZone;
use ladle_core::{Comparison, Filter};

use crate::collated::KEY;
use crate::functions::Argument;
use crate::functions::coerce::Class;

/// The expression as a table's filter, or `None` if no filter is known to mean the same.
pub fn filter(expr: &Expr, schema: &Schema) -> Option<Filter> {
    let compare = |column: &Expr, operator, value: &Expr| compare(column, operator, value, schema);
    let position = |expr: &Expr| schema.index_of(&expr.try_as_col()?.name).ok();
    match expr {
        Expr::BinaryExpr(binary) => match binary.op {
            Operator::And => Some(Filter::All(vec![filter(&binary.left, schema)?, filter(&binary.right, schema)?])),
            Operator::Or => Some(Filter::Any(vec![filter(&binary.left, schema)?, filter(&binary.right, schema)?])),
            operator => compare(&binary.left, operator, &binary.right)
                .or_else(|| compare(&binary.right, operator.swap()?, &binary.left)),
        },
        Expr::InList(list) if !list.negated => list
            .list
            .iter()
            .map(|value| compare(&list.expr, Operator::Eq, value))
            .collect::<Option<_>>()
            .map(Filter::Any),
        Expr::IsNull(column) => Some(Filter::IsNull { column: position(column)?, negated: false }),
        Expr::IsNotNull(column) => Some(Filter::IsNull { column: position(column)?, negated: true }),
        _ => None,
    }
}

fn compare(column: &Expr, operator: Operator, value: &Expr, schema: &Schema) -> Option<Filter> {
    let operator = match operator {
        Operator::Eq => Comparison::Equal,
        Operator::NotEq => Comparison::NotEqual,
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    };
    let Expr::Literal(value, metadata) = value else { return None };
    let field_of = |expr: &Expr| schema.column_with_name(&expr.try_as_col()?.name);
    let (column, value) = match column {
        // A literal's key remembers its text.
        Expr::ScalarFunction(call) if call.name().starts_with(KEY) => {
            (field_of(&call.args[0])?.0, metadata.as_ref()?.inner().get(crate::collated::TEXT)?.clone())
        }
        Expr::Cast(cast) => {
            let (index, field) = field_of(&cast.expr)?;
            let ((_, own), (_, widened)) =
                (Class::of(field.data_type()).digits()?, Class::of(cast.field.data_type()).digits()?);
            (index, text(value).filter(|_| widened >= own)?)
        }
        other => (field_of(other)?.0, text(value)?),
    };
    Some(Filter::Compare { column, operator, value })
}

fn text(value: &ScalarValue) -> Option<String> {
    let field = Field::new("", value.data_type(), true);
    let argument = Argument { array: value.to_array().ok()?, field: &field, zone: &TimeZone::UTC };
    let text = argument.text().ok().filter(|_| *field.data_type() != DataType::Binary)?;
    text.iter().next()?.map(str::to_owned)
}
