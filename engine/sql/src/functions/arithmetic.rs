//! `+`, `-`, `*`, `/`, `%`, `DIV`, and what makes SUM exact.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::datatypes::*;
use ladle_core::Result;

use super::coerce::{Class, MOST_DIGITS, cast, decimal_type, overflow};
use super::{Argument, Call, Function};

/// MySQL's `div_precision_increment`.
const QUOTIENT_DECIMALS: i32 = 4;
/// The decimals that results keep within an expression that divides.
const FINE_DECIMALS: i32 = 18;
/// No table has the ten billion rows that it takes for values of this many digits to sum past 38.
const SAFE_SUMMAND_DIGITS: u8 = 28;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    IntegerDivide,
}

pub fn functions() -> Vec<Function> {
    use Operator::*;
    let names = [
        ("add", Add),
        ("subtract", Subtract),
        ("multiply", Multiply),
        ("divide", Divide),
        ("mod", Remainder),
        ("integer_divide", IntegerDivide),
    ];
    let operator = |(name, operator): (&str, Operator), is_fine: bool| {
        let name = if is_fine { format!("fine_{name}") } else { name.to_owned() };
        Function::new(
            &name,
            2..=2,
            move |call| result_type(operator, is_fine, call),
            move |arguments, to| compute(operator, arguments, to),
        )
    };
    let mut functions: Vec<_> = names
        .map(|name| operator(name, false))
        .into_iter()
        .chain(names[..4].iter().map(|name| operator(*name, true)))
        .collect();
    let summand = |call: &Call<'_>| {
        Ok(match (Class::of(call.data_type(0)).digits(), call.data_type(0)) {
            (Some((_, scale)), DataType::Decimal256(..)) | (Some((SAFE_SUMMAND_DIGITS.., scale)), _) => {
                DataType::Decimal256(76, scale)
            }
            (Some((_, scale)), _) => DataType::Decimal128(MOST_DIGITS, scale),
            (None, _) => DataType::Float64,
        })
    };
    let total = |call: &Call<'_>| {
        Ok(Class::of(call.data_type(0))
            .digits()
            .map_or(DataType::Float64, |(_, scale)| DataType::Decimal128(MOST_DIGITS, scale)))
    };
    functions.push(Function::new("to_summand", 1..=1, summand, |arguments, to| match to {
        DataType::Decimal128(_, scale) => Ok(Arc::new(arguments[0].scaled(*scale)?.with_data_type(to.clone()))),
        DataType::Decimal256(..) if let Some(narrow) = arguments[0].array.as_primitive_opt::<Decimal128Type>() => {
            Ok(Arc::new(narrow.unary::<_, Decimal256Type>(i256::from_i128).with_data_type(to.clone())))
        }
        DataType::Decimal256(..) => cast(&arguments[0].array, to),
        _ => arguments[0].converted(to),
    }));
    functions.push(Function::new("to_total", 1..=1, total, |arguments, to| arguments[0].converted(to)));
    functions
}

/// `rescale(value, model)` is the value in the model's type.
pub fn rescale() -> Function {
    Function::new("rescale", 2..=2, |call| Ok(call.data_type(1).clone()), |arguments, to| arguments[0].converted(to))
}

fn result_type(operator: Operator, is_fine: bool, call: &Call<'_>) -> Result<DataType> {
    use Operator::*;
    let classes = [0, 1].map(|index| Class::of(call.data_type(index)));
    let [Some((left_digits, left)), Some((right_digits, right))] =
        classes.map(|class| class.digits().map(|(all, scale)| (i32::from(all), i32::from(scale))))
    else {
        return Ok(if operator == IntegerDivide { DataType::Int64 } else { DataType::Float64 });
    };
    let (left_whole, right_whole) = (left_digits - left, right_digits - right);
    let up_to_nines = |digits: i32| (digits + 8) / 9 * 9;
    match operator {
        IntegerDivide => Ok(DataType::Int64),
        // MySQL works in groups of nine digits, and uses what is spare in them before it adds one.
        Divide if is_fine => {
            let spare = up_to_nines(left) - left + up_to_nines(right) - right;
            let scale = up_to_nines(up_to_nines(left) + up_to_nines(right) + (QUOTIENT_DECIMALS - spare).max(0));
            decimal_type(MOST_DIGITS.into(), scale.min(FINE_DECIMALS.max(left + QUOTIENT_DECIMALS + 1)))
        }
        Divide => decimal_type(left_whole + right, (left + QUOTIENT_DECIMALS).min(30.max(left))),
        _ if !classes.iter().any(|class| matches!(class, Class::Decimal(..))) => Ok(DataType::Int64),
        Multiply if is_fine => decimal_type(MOST_DIGITS.into(), (left + right).min(FINE_DECIMALS.max(left).max(right))),
        Multiply => decimal_type(left_whole + right_whole, left + right),
        Add | Subtract | Remainder => decimal_type(left_whole.max(right_whole) + 1, left.max(right)),
    }
}

/// Applies `operate` to each pair that has no NULL. `None` is a NULL, as for a division by zero.
#[inline(always)]
fn pairwise<T: ArrowPrimitiveType, R: ArrowPrimitiveType>(
    left: &PrimitiveArray<T>,
    right: &PrimitiveArray<T>,
    to: &DataType,
    operate: impl Fn(T::Native, T::Native) -> Result<Option<R::Native>, ()>,
) -> Result<ArrayRef> {
    let nulls = datafusion::arrow::buffer::NullBuffer::union(left.nulls(), right.nulls());
    let mut has_overflowed = false;
    let values = left.values().iter().zip(right.values()).enumerate().map(|(row, (left, right))| {
        nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(())?;
        operate(*left, *right).inspect_err(|()| has_overflowed = true).ok()?
    });
    let array = ladle_values::build::primitives::<R>(to, values);
    if has_overflowed { Err(overflow()) } else { Ok(array) }
}

fn compute(operator: Operator, arguments: &[Argument<'_>], to: &DataType) -> Result<ArrayRef> {
    use Operator::*;
    let [left, right] = arguments else { return Err(overflow()) };
    let (Some((_, left_scale)), Some((_, right_scale))) = (left.class().digits(), right.class().digits()) else {
        return floating(operator, &left.floats()?, &right.floats()?, to);
    };
    let (common, scale) =
        (left_scale.max(right_scale), if let DataType::Decimal128(_, scale) = to { *scale } else { 0 });
    if *to == DataType::Int64 && operator != IntegerDivide {
        return pairwise::<_, Int64Type>(&left.integers()?, &right.integers()?, to, |a, b| match operator {
            Add => a.checked_add(b).map(Some).ok_or(()),
            Subtract => a.checked_sub(b).map(Some).ok_or(()),
            Multiply => a.checked_mul(b).map(Some).ok_or(()),
            _ => Ok((b != 0).then(|| a.wrapping_rem(b))),
        });
    }
    let limit = 10u128.pow(MOST_DIGITS.into());
    let fits = |value: Option<i128>| value.filter(|value| value.unsigned_abs() < limit).map(Some).ok_or(());
    let power = |digits: i8| i256::from_i128(10).checked_pow(digits as u32).ok_or_else(overflow);
    let own = || Ok::<_, ladle_core::Error>((left.scaled(left_scale)?, right.scaled(right_scale)?));
    let (a, b) =
        if matches!(operator, Multiply | Divide) { own()? } else { (left.scaled(common)?, right.scaled(common)?) };
    match operator {
        Add => pairwise::<_, Decimal128Type>(&a, &b, to, |a, b| fits(a.checked_add(b))),
        Subtract => pairwise::<_, Decimal128Type>(&a, &b, to, |a, b| fits(a.checked_sub(b))),
        Remainder => pairwise::<_, Decimal128Type>(&a, &b, to, |a, b| Ok(a.checked_rem(b))),
        IntegerDivide => pairwise::<_, Int64Type>(&a, &b, to, |a, b| {
            a.checked_div(b).map(|whole| i64::try_from(whole).map_err(drop)).transpose()
        }),
        Multiply if scale == left_scale + right_scale => {
            pairwise::<_, Decimal128Type>(&a, &b, to, |a, b| match (i64::try_from(a), i64::try_from(b)) {
                (Ok(a), Ok(b)) => Ok(Some(i128::from(a) * i128::from(b))),
                _ => fits(a.checked_mul(b)),
            })
        }
        // This product and the quotient below are cut off, not rounded. They only run with `FINE_DECIMALS`, and are
        // rounded where they are shown.
        Multiply => {
            let excess = power(left_scale + right_scale - scale)?;
            pairwise::<_, Decimal128Type>(&a, &b, to, |a, b| {
                fits((i256::from_i128(a) * i256::from_i128(b) / excess).to_i128())
            })
        }
        Divide => {
            let shift = power(scale + right_scale - left_scale)?;
            pairwise::<_, Decimal128Type>(&a, &b, to, |a, b| match b {
                0 => Ok(None),
                _ => fits(
                    i256::from_i128(a).checked_mul(shift).and_then(|shifted| (shifted / i256::from_i128(b)).to_i128()),
                ),
            })
        }
    }
}

fn floating(operator: Operator, left: &Float64Array, right: &Float64Array, to: &DataType) -> Result<ArrayRef> {
    use Operator::*;
    if operator == IntegerDivide {
        let whole = |quotient: f64| if quotient.abs() < i64::MAX as f64 { Ok(quotient as i64) } else { Err(()) };
        return pairwise::<_, Int64Type>(left, right, to, |a, b| (b != 0.0).then(|| whole(a / b)).transpose());
    }
    pairwise::<_, Float64Type>(left, right, to, |a, b| {
        let result = match operator {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            _ if b == 0.0 => return Ok(None),
            Divide => a / b,
            _ => a % b,
        };
        if result.is_finite() { Ok(Some(result)) } else { Err(()) }
    })
}
