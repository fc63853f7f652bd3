//! The lines of a dry run.

use arrow_schema::Schema;
use ladle_core::SqlType;
use ladle_values::convert::find_column;

const MOST_STEPS: usize = 12;

/// Each column's name and type in `written`, with the SQL type that it has in `read`, by its name or else its place.
pub fn column_lines(read: &Schema, written: &Schema) -> Vec<String> {
    let width = written.fields().iter().map(|field| field.name().chars().count()).max().unwrap_or(0);
    let lines = written.fields().iter().enumerate().map(|(index, to)| {
        let place = find_column(read.fields().iter().map(|field| field.name().as_str()), to.name()).unwrap_or(index);
        let from = read.fields().get(place).unwrap_or(to);
        format!("  {:width$}  {:9}  as {}", to.name(), <&str>::from(SqlType::of(from)), to.data_type())
    });
    ["Columns:".to_owned()].into_iter().chain(lines).collect()
}

/// The first step is a summary of the others.
pub fn step_lines(heading: &str, steps: Vec<String>) -> Vec<String> {
    let more =
        steps.len().checked_sub(MOST_STEPS + 1).filter(|more| *more > 0).map(|more| format!("  and {more} more"));
    let line = |(index, step)| if index == 0 { format!("{heading}: {step}") } else { format!("  {step}") };
    steps.into_iter().take(MOST_STEPS + 1).enumerate().map(line).chain(more).collect()
}
