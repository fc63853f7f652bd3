//! MySQL's functions and operators, with MySQL's types. One that overflows is an error.

mod arithmetic;
mod choice;
pub mod coerce;
mod json;
mod lists;
mod numbers;
mod rows;
mod text;
mod time;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{ScalarValue, plan_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility, lit,
};
use jiff::tz::TimeZone;
use ladle_core::Result;
pub use text::join_texts;

use crate::errors::carry;

/// Functions that MySQL and DataFusion both have, with different answers, and that ladle does not provide.
pub const UNLIKE_MYSQL: [&str; 12] = [
    "regexp_like",
    "regexp_replace",
    "regexp_instr",
    "find_in_set",
    "current_time",
    "version",
    "cot",
    "bit_and",
    "bit_or",
    "bit_xor",
    "decode",
    "encode",
];

/// An argument's values, and what it was in its table.
pub struct Argument<'a> {
    pub array: ArrayRef,
    pub field: &'a Field,
    pub zone: &'a TimeZone,
}

/// What is known of a call before it runs.
pub struct Call<'a> {
    pub fields: &'a [FieldRef],
    pub constants: &'a [Option<&'a ScalarValue>],
}

impl Call<'_> {
    pub fn data_type(&self, index: usize) -> &DataType {
        self.fields[index].data_type()
    }

    /// An argument that must be a literal whole number, if it is there.
    pub fn integer(&self, index: usize) -> Result<Option<i64>> {
        let Some(constant) = self.constants.get(index) else { return Ok(None) };
        match constant {
            Some(ScalarValue::Int64(Some(value))) => Ok(Some(*value)),
            _ => {
                Err(ladle_core::Error::usage(format!("its argument {} must be a whole number, written out", index + 1)))
            }
        }
    }
}

type Returns = Box<dyn Fn(&Call<'_>) -> Result<DataType> + Send + Sync>;
type Run = Box<dyn Fn(&[Argument<'_>], &DataType) -> Result<ArrayRef> + Send + Sync>;

/// Functions are the same if their names are.
pub struct Function {
    names: Vec<String>,
    counts: RangeInclusive<usize>,
    returns: Returns,
    run: Run,
    zone: TimeZone,
    signature: Signature,
}

impl Function {
    /// `names` holds the function's names, separated by spaces.
    pub fn new(
        names: &str,
        counts: RangeInclusive<usize>,
        returns: impl Fn(&Call<'_>) -> Result<DataType> + Send + Sync + 'static,
        run: impl Fn(&[Argument<'_>], &DataType) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        let signature =
            Signature::one_of(vec![TypeSignature::VariadicAny, TypeSignature::Nullary], Volatility::Immutable);
        let names = names.split(' ').map(str::to_owned).collect();
        Self { names, counts, returns: Box::new(returns), run: Box::new(run), zone: TimeZone::UTC, signature }
    }

    pub fn in_zone(self, zone: &TimeZone) -> Arc<ScalarUDF> {
        Arc::new(ScalarUDF::new_from_impl(Self { zone: zone.clone(), ..self }))
    }
}

pub fn all(zone: &TimeZone) -> Vec<Arc<ScalarUDF>> {
    let groups = [
        arithmetic::functions(),
        choice::functions(),
        json::functions(),
        lists::functions(),
        numbers::functions(),
        text::functions(),
        time::functions(zone),
    ];
    let mut functions: Vec<_> = groups.into_iter().flatten().map(|function| function.in_zone(zone)).collect();
    functions.push(Arc::new(ScalarUDF::new_from_impl(AsShown(arithmetic::rescale().in_zone(zone)))));
    functions
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names.hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.names[0]
    }

    fn aliases(&self) -> &[String] {
        &self.names[1..]
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::common::Result<DataType> {
        datafusion::common::internal_err!("the type of {} depends on its fields", self.name())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs<'_>) -> datafusion::common::Result<FieldRef> {
        if !self.counts.contains(&call.arg_fields.len()) {
            return plan_err!("{} does not take {} argument(s)", self.name(), call.arg_fields.len());
        }
        match (self.returns)(&Call { fields: call.arg_fields, constants: call.scalar_arguments }) {
            Ok(data_type) => Ok(Arc::new(Field::new(self.name(), data_type, true))),
            Err(error) => plan_err!("{}: {error}", self.name()),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::common::Result<ColumnarValue> {
        let is_constant = call.args.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)));
        let rows = if is_constant { 1 } else { call.number_rows };
        let argument =
            |(value, field): (&ColumnarValue, &'_ FieldRef)| value.to_array(rows).map(|array| (array, field.clone()));
        let given =
            call.args.iter().zip(&call.arg_fields).map(argument).collect::<datafusion::common::Result<Vec<_>>>()?;
        let arguments: Vec<_> =
            given.iter().map(|(array, field)| Argument { array: array.clone(), field, zone: &self.zone }).collect();
        let result =
            (self.run)(&arguments, call.return_field.data_type()).map_err(|error| carry(error.context(self.name())))?;
        Ok(if is_constant {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?)
        } else {
            ColumnarValue::Array(result)
        })
    }
}

/// `as_shown(exact, shown)` is `exact` in the type of `shown`, which is never computed.
#[derive(Debug, PartialEq, Eq, Hash)]
struct AsShown(Arc<ScalarUDF>);

impl ScalarUDFImpl for AsShown {
    fn name(&self) -> &str {
        "as_shown"
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> datafusion::common::Result<DataType> {
        types.get(1).cloned().map_or_else(|| plan_err!("as_shown takes two arguments"), Ok)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::common::Result<ColumnarValue> {
        self.0.invoke_with_args(call)
    }

    fn simplify(
        &self,
        mut arguments: Vec<Expr>,
        context: &SimplifyContext,
    ) -> datafusion::common::Result<ExprSimplifyResult> {
        arguments[1] = lit(ScalarValue::try_from(&context.get_data_type(&arguments[1])?)?);
        Ok(ExprSimplifyResult::Simplified(self.0.call(arguments)))
    }
}
