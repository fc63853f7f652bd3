//! The lines of a dry run.

use arrow_schema::Schema;
use ladle_core::SqlType;
use ladle_jobs::{Preview, Spec};
use ladle_values::convert::find_column;

const MOST_STEPS: usize = 12;

pub fn preview_lines(preview: Preview, spec: &Spec) -> Vec<String> {
    let Preview { read, written, estimated_rows, reading, writing } = preview;
    if let Spec::Export(export) = spec {
        let heading = if export.source.url.starts_with("hbase://") { "Read by" } else { "Files" };
        return [column_lines(&read, &read), step_lines(heading, reading), step_lines("Load", writing)].concat();
    }
    let rows = estimated_rows.map(|rows| format!("Rows: about {rows}")).into_iter().collect();
    [column_lines(&read, &written), rows, step_lines("Splits", reading), step_lines("Target", writing)].concat()
}

/// Lists each column of `written` with its type, and its SQL type in `read`. Columns match by name, else by position.
fn column_lines(read: &Schema, written: &Schema) -> Vec<String> {
    let width = written.fields().iter().map(|field| field.name().chars().count()).max().unwrap_or(0);
    let lines = written.fields().iter().enumerate().map(|(index, to)| {
        let place = find_column(read.fields().iter().map(|field| field.name().as_str()), to.name()).unwrap_or(index);
        let from = read.fields().get(place).unwrap_or(to);
        format!("  {:width$}  {:9}  as {}", to.name(), <&str>::from(SqlType::of(from)), to.data_type())
    });
    ["Columns:".to_owned()].into_iter().chain(lines).collect()
}

/// The first step is a summary of the others.
fn step_lines(heading: &str, steps: Vec<String>) -> Vec<String> {
    let more =
        steps.len().checked_sub(MOST_STEPS + 1).filter(|more| *more > 0).map(|more| format!("  and {more} more"));
    let line = |(index, step)| if index == 0 { format!("{heading}: {step}") } else { format!("  {step}") };
    steps.into_iter().take(MOST_STEPS + 1).enumerate().map(line).chain(more).collect()
}
