//! `merge`: newer rows onto older ones, by key.

mod flags;

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use jiff::tz::TimeZone;
use ladle_core::{Error, Result, Table};
use ladle_formats::text::TextFormat;
use ladle_lake::files;
use ladle_lake::files::{
    Dataset, Description, FileFormat, FileTarget, PartitionKey, TextInput, Wanted, columns_beyond,
};
use ladle_lake::hive::{Creation, HiveTable};
use ladle_lake::target::Target;
use ladle_storage::IfExists;
use ladle_values::convert::require_column;
use ladle_values::foreign_types::require_readable;
use serde_json::json;

use super::deliver::Delivery;
use super::destination::{self, Contents, Destination};
use super::{directory, trimmed};
use crate::arguments::Merge;
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{Report, Watch};

pub fn merge(arguments: &Merge, settings: &Settings) -> Result<()> {
    super::announce();
    let (job, watch) = (cancellable_job()?, Watch::start());
    Report::around(arguments.operation.report.as_ref(), "merge", &job, |report| {
        flags::require_used(arguments, settings)?;
        let (text, place, zone) = (arguments.text.input(false), settings.locate(&arguments.new_data)?, TimeZone::UTC);
        let (mut dataset, new) = (Dataset::list(&place, text.clone())?, Description::of(&place, &text)?);
        let contents = Contents { identity: dataset.identity(), ..Contents::default() };
        let (mut destination, old) = match &arguments.onto {
            Some(onto) => onto_directory(onto, new.as_ref(), arguments, &contents, settings)?,
            None => {
                let mut target = destination::hive(&arguments.output, &arguments.text.output, &contents, settings)?;
                (target.creation, target.overwrites, target.emptied) = (Creation::Never, false, None);
                recover(&target)?;
                let schema = HiveTable::open(&target.metastore, &target.name, text.clone(), zone.clone())?.schema();
                let is_fixed = |field: &Field| {
                    target
                        .files
                        .partition_by
                        .iter()
                        .any(|key| key.value.is_some() && key.name.eq_ignore_ascii_case(field.name()))
                };
                let columns: Vec<Field> = schema
                    .fields()
                    .iter()
                    .map(|field| field.as_ref().clone())
                    .filter(|field| !is_fixed(field))
                    .collect();
                (Destination::Hive(Box::new(target)), Old { columns: Some(columns), carried: Vec::new() })
            }
        };
        for field in old.columns.iter().chain(new.iter().flat_map(|new| &new.columns)).flatten() {
            require_readable(field).map_err(|error| error.context("cannot merge"))?;
        }
        let is_stated = new.as_ref().is_none_or(|new| new.states_columns);
        let mut fields = columns(arguments, new, old.columns)?;
        if is_stated {
            // The newer rows have NULL in the columns that only older ones have.
            dataset = dataset.stating(&fields);
            fields.extend(columns_beyond(&old.carried, &Schema::new(fields.clone())));
        }
        let schema = Arc::new(Schema::new(fields));
        if schema.fields().len() == 1 && text.field.is_none() && schema.field(0).name() == "#1" {
            return Err(Error::usage("each line is one field, and so its own key; give --input-fields-terminated-by"));
        }
        let key =
            trimmed(&arguments.merge_key).into_iter().map(|name| key_name(name, &schema)).collect::<Result<_>>()?;
        let newest_by = arguments.check_column.clone().map(|name| key_name(name, &schema)).transpose()?;
        if let Some(files) = destination.files_mut() {
            let onto = files.merge.take().and_then(|merge| merge.onto);
            files.merge = Some(files::Merge { key, newest_by, onto, ..files::Merge::default() });
        }
        let (target, checks) = (destination.target(), arguments.operation.checks(&job)?);
        let planned = target.plan(schema.clone(), &mut || Ok(zone.clone()))?;
        let delivery =
            Delivery { settings, output: &arguments.output, checks: &checks, increment: None, shows_progress: true };
        // One part keeps the rows in the files' order, by which the last of a key is its newest.
        delivery.write(Box::new(dataset.source(Wanted::all(&schema, &zone))), planned, [1, 4], &job)?;
        report.note("target", || json!(target.to_string()));
        watch.summarize(&job, "tool.MergeTool", "Merged", &format!("Merged {} rows into {target}", job.rows()));
        Ok(())
    })
}

/// What is known of the older rows' columns.
struct Old {
    columns: Option<Vec<Field>>,
    /// Those that the files name, and that stay where the newer rows lack them.
    carried: Vec<Field>,
}

/// An interrupted commit must be settled before the older rows can be read.
fn recover(target: &dyn Target) -> Result<()> {
    target.stored("").map(drop)
}

fn texts(names: impl IntoIterator<Item = String>) -> Vec<Field> {
    names.into_iter().map(|name| Field::new(name, DataType::Utf8, true)).collect()
}

/// The target, which has the older rows' format and partitions, and their columns if those are known.
fn onto_directory(
    onto: &str,
    new: Option<&Description>,
    arguments: &Merge,
    contents: &Contents<'_>,
    settings: &Settings,
) -> Result<(Destination, Old)> {
    let (onto, mut text) =
        (settings.locate(onto)?, TextInput { has_header: arguments.text.header, ..arguments.text.input(false) });
    let directory = arguments.output.target_dir.as_ref().map_or(Ok(onto.clone()), |path| settings.locate(path))?;
    let is_in_place = directory.is_same(&onto)?;
    let asked = directory::files(directory, &arguments.output, &arguments.text.output, contents, settings)?;
    if is_in_place {
        recover(&asked)?;
    }
    text.has_header = Dataset::list(&onto, text.clone())?.has_headers();
    let old = Description::of(&onto, &text)?;
    let model = old.as_ref().or(new);
    model.map_or(Ok(()), |model| flags::require_same_layout(arguments, &asked, model, settings))?;
    // A site's default format gives way to text that is there.
    let wanted = match &asked.format {
        own if model.is_none() || matches!(own, FileFormat::Text(_)) => own.clone(),
        _ => FileFormat::Text(TextFormat::default()),
    };
    let format = match (model.and_then(|model| model.format.clone()), wanted) {
        (Some(own), _) => own,
        (None, FileFormat::Text(asked)) => FileFormat::Text(TextFormat {
            dialect: arguments.text.dialect(),
            nulls: text.nulls,
            has_header: text.has_header,
            // Bare text is passed on as it is, with no quotes that it never had.
            allow_ambiguous: asked.allow_ambiguous || old.iter().chain(new).all(|side| side.is_bare_text),
            ..asked
        }),
        (None, asked) => asked,
    };
    let keys = model.map(|model| model.partition_keys.clone()).unwrap_or_default();
    let target = FileTarget {
        if_exists: if is_in_place { IfExists::Append } else { asked.if_exists },
        format,
        types: files::Types::Real,
        prefix: asked.prefix.replace("-m-", "-r-"),
        partition_by: keys.iter().map(|name| PartitionKey { name: name.clone(), value: None }).collect(),
        merge: Some(files::Merge { onto: (!is_in_place).then_some(onto), ..files::Merge::default() }),
        old_columns: arguments.old_columns.as_deref().map(trimmed),
        ..asked
    };
    let carried = old.iter().filter(|old| old.states_columns).flat_map(|old| old.columns.clone()).flatten().collect();
    let columns = old.map(|old| [old.columns.unwrap_or_else(|| numbered(old.field_count)), texts(keys)].concat());
    Ok((Destination::Directory(Box::new(target)), Old { columns, carried }))
}

fn numbered(count: usize) -> Vec<Field> {
    texts((1..=count).map(|number| format!("#{number}")))
}

/// Of the newer rows: their own, else those that the user names, else the older rows'.
fn columns(arguments: &Merge, new: Option<Description>, old: Option<Vec<Field>>) -> Result<Vec<Field>> {
    let named = arguments.columns.as_deref().map(trimmed).map(texts);
    let Some(new) = new else { return Ok(named.or(old).unwrap_or_else(|| texts(trimmed(&arguments.merge_key)))) };
    if let Some((named, own)) = named.clone().zip(new.columns.as_ref()).filter(|_| new.states_columns)
        && let Some(other) = columns_beyond(own, &Schema::new(named)).first()
    {
        return Err(Error::usage(format!(
            "--columns names the fields of text and picks none, and the newer rows have {} too; leave it out",
            other.name()
        )));
    }
    let own = if new.states_columns { new.columns } else { named.or(new.columns) };
    let mut fields = own.or(old).unwrap_or_else(|| numbered(new.field_count));
    fields.retain(|field| new.partition_keys.iter().all(|key| !key.eq_ignore_ascii_case(field.name())));
    Ok([fields, texts(new.partition_keys)].concat())
}

fn key_name(name: String, schema: &Schema) -> Result<String> {
    let numbered = name.parse::<usize>().ok().and_then(|number| schema.fields().get(number.checked_sub(1)?));
    match numbered {
        Some(field) => Ok(field.name().clone()),
        None if schema.field(0).name() == "#1" => Err(Error::usage(format!(
            "text does not say which field is {name}, and ladle loads no generated class; list the fields with --columns, or give the key's number"
        ))),
        None => require_column(schema.fields().iter().map(|field| field.name().as_str()), &name).map(|_| name),
    }
}
