//! MySQL's operators and special forms, as calls of ladle's functions. Children are rewritten before their parents.

use datafusion::sql::sqlparser::ast::*;
use ladle_core::{Error, Result};

use super::build::{arguments, call, name_of, number, recall, text, without_parentheses};
use super::{lacks, place};

/// `as_shown(exact, shown)`: MySQL computes a quotient to more decimals than it shows, and rounds only where the
/// arithmetic around it ends. The second argument is there for its type alone.
const AS_SHOWN: &str = "as_shown";

pub fn rewrite(expr: &mut Expr) -> Result<()> {
    let rewritten = match expr {
        Expr::Value(value) => match &value.value {
            Value::HexStringLiteral(_) => return Err(lacks("a hexadecimal literal")),
            Value::Boolean(truth) => number(u8::from(*truth)),
            Value::Number(digits, _) if digits.contains(['e', 'E']) => call("to_double", [text(digits)]),
            _ => return Ok(()),
        },
        Expr::BinaryOp { left, op, right } => match binary(left, op, right)? {
            Some(rewritten) => rewritten,
            None => return Ok(()),
        },
        Expr::UnaryOp { op: UnaryOperator::Minus, expr: operand } if !matches!(**operand, Expr::Value(_)) => {
            arithmetic("subtract", &number(0), operand)
        }
        Expr::UnaryOp { op: UnaryOperator::Not, expr: operand }
        | Expr::IsTrue(operand)
        | Expr::IsNotTrue(operand)
        | Expr::IsFalse(operand)
        | Expr::IsNotFalse(operand) => {
            make_condition(operand);
            return Ok(());
        }
        Expr::Case { operand, conditions, .. } => {
            for when in conditions {
                if let Some(operand) = operand {
                    when.condition = Expr::BinaryOp {
                        left: operand.clone(),
                        op: BinaryOperator::Eq,
                        right: when.condition.clone().into(),
                    };
                }
                make_condition(&mut when.condition);
            }
            *operand = None;
            return Ok(());
        }
        Expr::Cast { expr, data_type, .. } | Expr::Convert { expr, data_type: Some(data_type), .. } => {
            cast(*expr.clone(), data_type)?
        }
        Expr::Tuple(_) => return Err(lacks("a row of values in parentheses")),
        Expr::RLike { .. } => return Err(lacks("REGEXP")),
        Expr::Collate { .. } => return Err(lacks("COLLATE")),
        Expr::TypedString(typed) => cast(Expr::Value(typed.value.clone()), &typed.data_type)?,
        Expr::Extract { field, expr, .. } => call(&field.to_string().to_lowercase(), [*expr.clone()]),
        Expr::Ceil { expr, .. } => call("ceiling", [*expr.clone()]),
        Expr::Floor { expr, .. } => call("floor", [*expr.clone()]),
        Expr::Position { expr, r#in } => call("locate", [*expr.clone(), *r#in.clone()]),
        Expr::Substring { expr, substring_from, substring_for, .. } => call(
            "mid",
            [Some(&*expr), substring_from.as_ref(), substring_for.as_ref()]
                .into_iter()
                .flatten()
                .map(|part| *part.clone()),
        ),
        Expr::Trim { trim_where, trim_what, expr, trim_characters: None } => {
            let side = trim_where.map_or("BOTH".into(), |side| side.to_string());
            call("trim_side", [*expr.clone(), trim_what.as_deref().cloned().unwrap_or(text(" ")), text(side)])
        }
        Expr::Function(function) => match special_function(function)? {
            Some(rewritten) => rewritten,
            None => return Ok(()),
        },
        _ => return Ok(()),
    };
    *expr = rewritten;
    Ok(())
}

/// Lets a number stand where DataFusion wants a boolean.
pub fn make_condition(expr: &mut Expr) {
    use BinaryOperator::*;
    let is_boolean = match without_parentheses(expr) {
        Expr::BinaryOp { op, .. } => matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | Spaceship | And | Or),
        Expr::Identifier(_)
        | Expr::CompoundIdentifier(_)
        | Expr::Value(_)
        | Expr::Function(_)
        | Expr::Case { .. }
        | Expr::Subquery(_) => false,
        _ => true,
    };
    if !is_boolean {
        *expr = call("is_true", [expr.clone()]);
    }
}

fn binary(left: &mut Expr, operator: &BinaryOperator, right: &mut Expr) -> Result<Option<Expr>> {
    use BinaryOperator::*;
    let both = |name: &str| call(name, [left.clone(), right.clone()]);
    Ok(Some(match (operator, without_parentheses(left), without_parentheses(right)) {
        (Plus | Minus, _, Expr::Interval(interval)) => shifted(left, interval, *operator == Minus)?,
        (Plus, Expr::Interval(interval), _) => shifted(right, interval, false)?,
        (Plus, ..) => arithmetic("add", left, right),
        (Minus, ..) => arithmetic("subtract", left, right),
        (Multiply, ..) => arithmetic("multiply", left, right),
        (Divide, ..) => arithmetic("divide", left, right),
        (Modulo, ..) => both("mod"),
        (MyIntegerDivide, ..) => both("integer_divide"),
        (Arrow, ..) => both("json_extract"),
        (LongArrow, ..) => call("json_unquote", [both("json_extract")]),
        // MySQL's bit operators take unsigned numbers and DataFusion's take signed ones, so only values that fit both
        // may pass.
        (BitwiseOr | BitwiseXor | BitwiseAnd, ..) => {
            let unsigned = |side: &Expr| Box::new(call("to_signed", [call("to_unsigned", [side.clone()])]));
            Expr::BinaryOp { left: unsigned(left), op: operator.clone(), right: unsigned(right) }
        }
        (PGBitwiseShiftLeft | PGBitwiseShiftRight, ..) => return Err(lacks("a bit shift")),
        (StringConcat, ..) => {
            return Err(Error::usage(
                "the SQL has ||, which joins texts elsewhere but is OR in MySQL; write CONCAT or OR",
            ));
        }
        (And | Or | Xor, ..) => {
            make_condition(left);
            make_condition(right);
            let nested = |side: &Expr| Box::new(Expr::Nested(side.clone().into()));
            return Ok((*operator == Xor).then(|| Expr::BinaryOp {
                left: nested(left),
                op: NotEq,
                right: nested(right),
            }));
        }
        _ => return Ok(None),
    }))
}

fn arithmetic(name: &str, left: &Expr, right: &Expr) -> Expr {
    let parts = |side: &Expr| match without_parentheses(side) {
        Expr::Function(function) if name_of(function) == AS_SHOWN => <[Expr; 2]>::try_from(arguments(function)).ok(),
        _ => None,
    };
    if name != "divide" && parts(left).is_none() && parts(right).is_none() {
        return call(name, [left.clone(), right.clone()]);
    }
    let ([exact_left, shown_left], [exact_right, shown_right]) =
        [left, right].map(|side| parts(side).unwrap_or([side.clone(), side.clone()])).into();
    call(AS_SHOWN, [call(&format!("fine_{name}"), [exact_left, exact_right]), call(name, [shown_left, shown_right])])
}

fn shifted(time: &Expr, interval: &Interval, is_back: bool) -> Result<Expr> {
    let unit = interval.leading_field.as_ref().filter(|_| interval.last_field.is_none());
    let unit =
        unit.ok_or_else(|| Error::usage(format!("the SQL has {interval}; write an interval as INTERVAL 3 DAY")))?;
    let count = if is_back { call("subtract", [number(0), *interval.value.clone()]) } else { *interval.value.clone() };
    Ok(call("add_interval", [time.clone(), count, text(unit.to_string())]))
}

fn cast(value: Expr, to: &DataType) -> Result<Expr> {
    use DataType::*;
    Ok(match to {
        Char(None) | Varchar(None) | Text | String(None) => call("to_text", [value]),
        Char(Some(CharacterLength::IntegerLength { length, .. }))
        | Varchar(Some(CharacterLength::IntegerLength { length, .. })) => call("left", [value, number(length)]),
        Signed | SignedInteger | Int(_) | Integer(_) | BigInt(_) => call("to_signed", [value]),
        Unsigned | UnsignedInteger => call("to_unsigned", [value]),
        Decimal(size) | Numeric(size) => {
            let (precision, scale) = match *size {
                ExactNumberInfo::None => (10, 0),
                ExactNumberInfo::Precision(precision) => (precision, 0),
                ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
            };
            call("to_decimal", [value, number(precision), number(scale)])
        }
        Double(_) | DoublePrecision | Real => call("to_double", [value]),
        Date => call("date", [value]),
        Datetime(decimals) => call("to_datetime", [value, number(decimals.unwrap_or(0))]),
        Timestamp(decimals, TimezoneInfo::None) => call("to_datetime", [value, number(decimals.unwrap_or(6))]),
        Binary(None) => call("to_binary", [value]),
        other => {
            return Err(Error::usage(format!(
                "the SQL casts to {other}; the types are CHAR, SIGNED, UNSIGNED, DECIMAL, DOUBLE, DATE, DATETIME and BINARY"
            )));
        }
    })
}

fn special_function(function: &mut Function) -> Result<Option<Expr>> {
    let (name, given) = (name_of(function), arguments(function));
    let sum = |function: &Function, value: &Expr| {
        call("to_total", [recall(function, "sum", call("to_summand", [value.clone()]))])
    };
    let compared =
        |left: &Expr, op, right: &Expr| Expr::BinaryOp { left: left.clone().into(), op, right: right.clone().into() };
    Ok(Some(match (name.as_str(), &given[..]) {
        ("sum", [value]) => sum(function, value),
        ("avg", [value]) => arithmetic("divide", &sum(function, value), &recall(function, "count", value.clone())),
        ("std" | "stddev", [value]) => recall(function, "stddev_pop", call("to_double", [value.clone()])),
        ("variance", [value]) => recall(function, "var_pop", call("to_double", [value.clone()])),
        ("any_value", [value]) => recall(function, "min", value.clone()),
        ("group_concat", [_, ..]) => group_concat(function, given),
        ("nullif", [value, other]) => {
            call("if", [compared(value, BinaryOperator::Eq, other), Expr::value(Value::Null), value.clone()])
        }
        ("instr", [haystack, needle]) => call("locate", [needle.clone(), haystack.clone()]),
        ("date_add" | "adddate" | "date_sub" | "subdate", [time, Expr::Interval(interval)]) => {
            shifted(time, interval, name.contains("sub"))?
        }
        ("adddate", [time, days]) => call("add_interval", [time.clone(), days.clone(), text("DAY")]),
        ("timestampdiff", [Expr::Identifier(unit), from, to]) => {
            call("timestampdiff", [text(unit.value.to_uppercase()), from.clone(), to.clone()])
        }
        ("now" | "current_timestamp" | "localtimestamp" | "sysdate", []) => call("statement_time", []),
        ("curdate" | "current_date", []) => call("date", [call("statement_time", [])]),
        ("unix_timestamp", []) => call("unix_timestamp", [call("statement_time", [])]),
        _ if crate::functions::UNLIKE_MYSQL.contains(&name.as_str()) => {
            let place = function.name.0.first().and_then(ObjectNamePart::as_ident).map(place).unwrap_or_default();
            return Err(lacks(format!("the function {name} {place}")));
        }
        _ => {
            function.name.0.iter_mut().for_each(|part| {
                if let ObjectNamePart::Identifier(part) = part {
                    part.value = part.value.to_lowercase()
                }
            });
            return Ok(None);
        }
    }))
}

/// The texts are gathered in a list, and joined by a function that can tell which are distinct by their collation.
fn group_concat(function: &mut Function, values: Vec<Expr>) -> Expr {
    let (mut separator, mut is_distinct) = (text(","), false);
    if let FunctionArguments::List(list) = &mut function.args {
        is_distinct = list.duplicate_treatment.take() == Some(DuplicateTreatment::Distinct);
        list.clauses.retain(|clause| match clause {
            FunctionArgumentClause::Separator(given) => {
                separator = Expr::Value(given.clone());
                false
            }
            _ => true,
        });
    }
    let list = recall(function, "array_agg", call("concat", values));
    call(if is_distinct { "join_distinct_texts" } else { "join_texts" }, [list, separator])
}
