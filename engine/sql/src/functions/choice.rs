//! Functions that pick one of their arguments, in a type that holds them all.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::compute::kernels::cmp;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{is_not_null, is_null, nullif};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use ladle_core::{Error, Result};
use ladle_values::WALL_TIME;

use super::coerce::{Class, decimal_type};
use super::{Argument, Function};

pub fn functions() -> Vec<Function> {
    let extreme = |name: &str, beats: fn(&ArrayRef, &ArrayRef) -> Result<BooleanArray>| {
        let returns = |call: &super::Call<'_>| match common_type(call.fields)? {
            DataType::Utf8 => Err(Error::usage("it takes numbers or times here; compare texts with IF")),
            other => Ok(other),
        };
        Function::new(name, 2..=usize::MAX, returns, move |arguments, to| {
            arguments[1..].iter().try_fold(arguments[0].converted(to)?, |best, next| {
                let next = next.converted(to)?;
                let wins = beats(&next, &best)?;
                Ok(nullif(&zip(&wins, &next, &best)?, &is_null(&wins)?)?)
            })
        })
    };
    vec![
        Function::new("is_true", 1..=1, |_| Ok(DataType::Boolean), |arguments, _| Ok(Arc::new(truths(&arguments[0])?))),
        Function::new(
            "isnull",
            1..=1,
            |_| Ok(DataType::Boolean),
            |arguments, _| Ok(Arc::new(is_null(&arguments[0].array)?)),
        ),
        Function::new(
            "if",
            3..=3,
            |call| common_type(&call.fields[1..]),
            |arguments, to| {
                Ok(zip(&truths(&arguments[0])?, &arguments[1].converted(to)?, &arguments[2].converted(to)?)?)
            },
        ),
        Function::new(
            "coalesce ifnull",
            1..=usize::MAX,
            |call| common_type(call.fields),
            |arguments, to| {
                arguments[1..].iter().try_fold(arguments[0].converted(to)?, |first, next| {
                    match first.logical_null_count() {
                        0 => Ok(first),
                        _ => Ok(zip(&is_not_null(&first)?, &first, &next.converted(to)?)?),
                    }
                })
            },
        ),
        extreme("greatest", |a, b| Ok(cmp::gt(a, b)?)),
        extreme("least", |a, b| Ok(cmp::lt(a, b)?)),
    ]
}

fn truths(argument: &Argument<'_>) -> Result<BooleanArray> {
    Ok(match argument.array.as_boolean_opt() {
        Some(truths) => truths.clone(),
        None if argument.class().is_time() => BooleanArray::from_unary(&argument.times()?, |_| true),
        None => BooleanArray::from_unary(&argument.floats()?, |number| number != 0.0),
    })
}

/// The type that MySQL gives a mixture: numbers widen, dates become times, and any other mixture is text.
fn common_type(fields: &[FieldRef]) -> Result<DataType> {
    let types: Vec<&DataType> =
        fields.iter().map(|field| field.data_type()).filter(|data_type| !data_type.is_null()).collect();
    let classes = || types.iter().map(|data_type| Class::of(data_type));
    let digits: Option<Vec<(u8, i8)>> = classes().map(Class::digits).collect();
    Ok(match (types.first(), digits) {
        (None, _) => DataType::Utf8,
        (Some(first), _) if types.iter().all(|other| other == first) => (*first).clone(),
        _ if classes().all(|class| class == Class::Integer) => DataType::Int64,
        (_, Some(digits)) => {
            let most = |of: fn(i32, i32) -> i32| {
                digits.iter().map(|(all, scale)| of((*all).into(), (*scale).into())).max().unwrap_or(0)
            };
            decimal_type(most(|all, scale| all - scale), most(|_, scale| scale))?
        }
        _ if classes().all(Class::is_number) => DataType::Float64,
        _ if classes().all(Class::is_time) => WALL_TIME,
        _ if classes().any(|class| class == Class::Bytes) => DataType::Binary,
        _ => DataType::Utf8,
    })
}
