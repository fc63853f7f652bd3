//! `merge`: newer rows onto older ones, by key.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use jiff::tz::TimeZone;
use ladle_connectors::files::{self, Dataset, Description, FileFormat, FileTarget, PartitionKey, Wanted};
use ladle_connectors::hive::{Creation, HiveTable};
use ladle_connectors::storage::IfExists;
use ladle_connectors::table::Table;
use ladle_connectors::values::convert::require_column;
use ladle_engine::{Error, Result};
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
        let (text, place, zone) = (arguments.text.input(false), settings.locate(&arguments.new_data)?, TimeZone::UTC);
        let (dataset, new) = (Dataset::list(&place, text.clone())?, Description::of(&place, &text)?);
        let contents = Contents { identity: dataset.identity(), ..Contents::default() };
        let (mut destination, old_columns) = match &arguments.onto {
            Some(onto) => onto_directory(onto, new.as_ref(), arguments, &contents, settings)?,
            None => {
                let mut target = destination::hive(&arguments.output, &arguments.text.output, &contents, settings)?;
                target.creation = Creation::Never;
                let schema = HiveTable::open(&target.metastore, &target.name, text.clone(), zone.clone())?.schema();
                let is_fixed = |field: &Field| {
                    target
                        .files
                        .partition_by
                        .iter()
                        .any(|key| key.value.is_some() && key.name.eq_ignore_ascii_case(field.name()))
                };
                let columns = schema
                    .fields()
                    .iter()
                    .map(|field| field.as_ref().clone())
                    .filter(|field| !is_fixed(field))
                    .collect();
                (Destination::Hive(Box::new(target)), Some(columns))
            }
        };
        let schema = Arc::new(Schema::new(columns(arguments, new, old_columns)));
        if schema.fields().len() == 1 && text.field.is_none() && schema.field(0).name() == "#1" {
            return Err(Error::usage("each line is one field, and so its own key; give --input-fields-terminated-by"));
        }
        let key =
            trimmed(&arguments.merge_key).into_iter().map(|name| key_name(name, &schema)).collect::<Result<_>>()?;
        let newest_by = arguments.check_column.clone().map(|name| key_name(name, &schema)).transpose()?;
        if let Some(files) = destination.files_mut() {
            let onto = files.merge.take().and_then(|merge| merge.onto);
            files.merge = Some(files::Merge { key, newest_by, is_unique: false, old_may_win: false, onto });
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
) -> Result<(Destination, Option<Vec<Field>>)> {
    let (onto, text) = (settings.locate(onto)?, arguments.text.input(false));
    let directory = arguments.output.target_dir.as_ref().map_or(Ok(onto.clone()), |path| settings.locate(path))?;
    let (old, is_in_place) = (Description::of(&onto, &text)?, directory.to_string() == onto.to_string());
    let asked = directory::files(directory, &arguments.output, &arguments.text.output, contents, settings)?;
    let model = old.as_ref().or(new);
    let format = match (model.and_then(|model| model.format.clone()), asked.format.clone()) {
        (Some(own), _) => own,
        (None, FileFormat::Text(asked)) => FileFormat::Text(ladle_connectors::formats::text::TextFormat {
            dialect: arguments.text.dialect(),
            nulls: text.nulls,
            // Bare text is passed on as it is, with no quotes that it never had.
            allow_ambiguous: asked.allow_ambiguous || old.iter().chain(new).all(|side| side.is_bare_text),
            ..asked
        }),
        (None, _) => return Err(Error::usage("a merge keeps the format of the older rows, which are text")),
    };
    let keys = model.map(|model| model.partition_keys.clone()).unwrap_or_default();
    let target = FileTarget {
        if_exists: if is_in_place { IfExists::Append } else { asked.if_exists },
        format,
        types: files::Types::Real,
        prefix: asked.prefix.replace("-m-", "-r-"),
        partition_by: keys.iter().map(|name| PartitionKey { name: name.clone(), value: None }).collect(),
        merge: Some(files::Merge {
            key: Vec::new(),
            newest_by: None,
            is_unique: false,
            old_may_win: false,
            onto: (!is_in_place).then_some(onto),
        }),
        old_columns: arguments.old_columns.as_deref().map(trimmed),
        ..asked
    };
    let columns = old.map(|old| [old.columns.unwrap_or_else(|| numbered(old.field_count)), texts(keys)].concat());
    Ok((Destination::Directory(Box::new(target)), columns))
}

fn numbered(count: usize) -> Vec<Field> {
    texts((1..=count).map(|number| format!("#{number}")))
}

/// Of the newer rows: their own, else those that the user names, else the older rows'.
fn columns(arguments: &Merge, new: Option<Description>, old: Option<Vec<Field>>) -> Vec<Field> {
    let named = arguments.columns.as_deref().map(trimmed).map(texts);
    let Some(new) = new else { return named.or(old).unwrap_or_else(|| texts(trimmed(&arguments.merge_key))) };
    let own = if new.format.is_some() { new.columns } else { named.or(new.columns) };
    let mut fields = own.or(old).unwrap_or_else(|| numbered(new.field_count));
    fields.retain(|field| new.partition_keys.iter().all(|key| !key.eq_ignore_ascii_case(field.name())));
    [fields, texts(new.partition_keys)].concat()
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
