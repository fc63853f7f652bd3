//! Casts to numbers, rounding, and mathematics that is NULL where it is undefined.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use ladle_core::{Error, Result};

use super::coerce::{Class, MOST_DIGITS, decimal_type, overflow};
use super::rows::to_value;
use super::{Argument, Call, Function};

#[derive(Clone, Copy)]
enum Rounding {
    Nearest,
    TowardsZero,
    Down,
    Up,
}

pub fn functions() -> Vec<Function> {
    let rounding = |names: &str, counts, rounding| {
        Function::new(names, counts, rounded_type, move |arguments, to| round(rounding, arguments, to))
    };
    let real = |names: &str, compute: fn(f64) -> f64| {
        to_value::<Float64Type>(names, "f", move |row| Some(compute(row.float(0))).filter(|value| value.is_finite()))
    };
    let to_decimal = |call: &Call<'_>| match (call.integer(1)?, call.integer(2)?) {
        (Some(precision @ 1..=65), Some(scale)) if (0..=precision).contains(&scale) => {
            decimal_type((precision - scale) as i32, scale as i32)
        }
        _ => Err(Error::usage("the precision or scale is out of range")),
    };
    vec![
        Function::new("to_double", 1..=1, |_| Ok(DataType::Float64), |arguments, to| arguments[0].converted(to)),
        Function::new("to_decimal", 3..=3, to_decimal, |arguments, to| arguments[0].converted(to)),
        Function::new(
            "to_signed",
            1..=1,
            |_| Ok(DataType::Int64),
            |arguments, _| {
                Ok(Arc::new(
                    whole(&arguments[0])?
                        .try_unary::<_, Int64Type, _>(|value| i64::try_from(value).map_err(|_| overflow()))?,
                ))
            },
        ),
        Function::new(
            "to_unsigned",
            1..=1,
            |_| Ok(DataType::Decimal128(20, 0)),
            |arguments, to| {
                let numbers = whole(&arguments[0])?.try_unary::<_, Decimal128Type, _>(|value| {
                    u64::try_from(value).map(i128::from).map_err(|_| overflow())
                })?;
                Ok(Arc::new(numbers.with_data_type(to.clone())))
            },
        ),
        rounding("round", 1..=2, Rounding::Nearest),
        rounding("truncate", 2..=2, Rounding::TowardsZero),
        rounding("floor", 1..=1, Rounding::Down),
        rounding("ceiling ceil", 1..=1, Rounding::Up),
        Function::new(
            "abs",
            1..=1,
            |call| Ok(own_type(call)),
            |arguments, to| match to {
                DataType::Decimal128(_, scale) => Ok(Arc::new(
                    arguments[0].scaled(*scale)?.unary::<_, Decimal128Type>(i128::abs).with_data_type(to.clone()),
                )),
                DataType::Int64 => Ok(Arc::new(
                    arguments[0]
                        .integers()?
                        .try_unary::<_, Int64Type, _>(|value| value.checked_abs().ok_or_else(overflow))?,
                )),
                _ => Ok(Arc::new(arguments[0].floats()?.unary::<_, Float64Type>(f64::abs))),
            },
        ),
        to_value::<Int64Type>("sign", "f", |row| Some(i64::from(row.float(0) > 0.0) - i64::from(row.float(0) < 0.0))),
        to_value::<Float64Type>("power pow", "ff", |row| {
            Some(row.float(0).powf(row.float(1))).filter(|value| value.is_finite())
        }),
        to_value::<Float64Type>("log", "ff?", |row| {
            let value = if row.count() == 1 { row.float(0).ln() } else { row.float(1).ln() / row.float(0).ln() };
            (value.is_finite() && row.float(0) > 0.0).then_some(value)
        }),
        real("ln", f64::ln),
        real("log2", f64::log2),
        real("log10", f64::log10),
        real("sqrt", f64::sqrt),
        real("asin", f64::asin),
        real("acos", f64::acos),
    ]
}

/// A cast to an integer rounds a decimal half up and a double half to even, but cuts a text off at its point.
fn whole(argument: &Argument<'_>) -> Result<datafusion::arrow::array::Decimal128Array> {
    match argument.class() {
        Class::Float => Ok(argument.floats()?.unary(|value| value.round_ties_even() as i128)),
        Class::Text | Class::Bytes => {
            Ok(datafusion::arrow::array::Decimal128Array::from_unary(&argument.text()?, |text| {
                let text = text.trim_start();
                let sign = usize::from(text.starts_with(['-', '+']));
                let digits = &text[..sign + text[sign..].bytes().take_while(u8::is_ascii_digit).count()];
                digits.parse().unwrap_or(if digits.len() > 1 { i128::MAX } else { 0 })
            }))
        }
        _ => argument.scaled(0),
    }
}

fn own_type(call: &Call<'_>) -> DataType {
    match Class::of(call.data_type(0)) {
        Class::Integer => DataType::Int64,
        Class::Decimal(precision, scale) => DataType::Decimal128(precision, scale),
        _ => DataType::Float64,
    }
}

fn rounded_type(call: &Call<'_>) -> Result<DataType> {
    match own_type(call) {
        DataType::Decimal128(precision, scale) => {
            let decimals = call.integer(1)?.unwrap_or(0).clamp(0, scale.into());
            decimal_type(i32::from(precision) - i32::from(scale) + 1, decimals as i32)
        }
        other => Ok(other),
    }
}

fn round(rounding: Rounding, arguments: &[Argument<'_>], to: &DataType) -> Result<ArrayRef> {
    let value = &arguments[0];
    let decimals = arguments.get(1).map_or(Ok(Int64Array::from_value(0, value.array.len())), Argument::integers)?;
    let Some((_, scale)) = value.class().digits().filter(|_| *to != DataType::Float64) else {
        let rounded = datafusion::arrow::compute::binary::<_, _, _, Float64Type>(
            &value.floats()?,
            &decimals,
            |value, decimals| {
                let power = 10f64.powi(decimals.clamp(-308, 308).abs() as i32);
                let round = [f64::round_ties_even, f64::trunc, f64::floor, f64::ceil][rounding as usize];
                Some(if decimals < 0 { round(value / power) * power } else { round(value * power) / power })
                    .filter(|result| result.is_finite())
                    .unwrap_or(value)
            },
        );
        return Ok(Arc::new(rounded?));
    };
    let rounded = datafusion::arrow::compute::binary::<_, _, _, Decimal128Type>(
        &value.scaled(scale)?,
        &decimals,
        |value, decimals| {
            let unit = 10i128.pow(i64::from(scale).saturating_sub(decimals).clamp(0, MOST_DIGITS.into()) as u32);
            let rest = value % unit;
            let step = match rounding {
                Rounding::Nearest if rest.abs() >= unit - rest.abs() => rest.signum(),
                Rounding::Down => rest.signum().min(0),
                Rounding::Up => rest.signum().max(0),
                _ => 0,
            };
            (value - rest).saturating_add(step * unit)
        },
    );
    let rounded = rounded?.with_data_type(DataType::Decimal128(MOST_DIGITS, scale));
    Argument { array: Arc::new(rounded), ..*value }.converted(to)
}
