//! A merge: newer rows onto older ones, by key.

use std::mem::discriminant;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use jiff::tz::TimeZone;
use ladle_core::{Error, IfExists, Result, Setting, Table, Target, Upsert, Volume};
use ladle_formats::text::{Dialect, TextFormat};
use ladle_lake::files::{
    self, Dataset, Description, FileFormat, FileTarget, PartitionKey, TextInput, Types, Wanted, columns_beyond,
};
use ladle_lake::hive::{self, Creation, HiveTable, HiveTarget};
use ladle_values::convert::require_column;
use ladle_values::foreign_types::require_readable;

use super::trimmed;
use crate::checks::Checks;
use crate::context::Context;
use crate::endpoints::{Incoming, UrlKind, opening, require_abilities, require_no_options};
use crate::events::Outcome;
use crate::spec::{ExpectedLayout, Merge};
use crate::transfer::{Delivery, RepeatedInput, Transfer};

pub(super) fn run(spec: &Merge, context: Context<'_>) -> Result<Outcome> {
    let (merge_key, zone) = (trimmed(&spec.target.write.merge_key), TimeZone::UTC);
    if merge_key.is_empty() {
        return Err(Error::usage(format!("a merge needs {}", Setting("merge_key"))));
    }
    let place = context.site.locate(&spec.new_data)?;
    let (mut dataset, new) = (Dataset::list(&place, spec.text.clone())?, Description::of(&place, &spec.text)?);
    let (target, old) = open_target(spec, new.as_ref(), &dataset.identity(), context)?;
    for field in old.columns.iter().chain(new.iter().flat_map(|new| &new.columns)).flatten() {
        require_readable(field).map_err(|error| error.context("cannot merge"))?;
    }
    let is_stated = new.as_ref().is_none_or(|new| new.states_columns);
    let mut fields = columns(spec, new, old.columns)?;
    if is_stated {
        // The newer rows have NULL in the columns that only older ones have.
        dataset = dataset.stating(&fields);
        fields.extend(columns_beyond(&old.carried, &Schema::new(fields.clone())));
    }
    let schema = Arc::new(Schema::new(fields));
    if schema.fields().len() == 1 && spec.text.field.is_none() && schema.field(0).name() == "#1" {
        return Err(Error::usage(format!(
            "each line is one field, and so its own key; give {}",
            Setting("text.field")
        )));
    }
    let key = merge_key.into_iter().map(|name| key_name(name, &schema)).collect::<Result<_>>()?;
    let newest_by = spec.check_column.clone().map(|name| key_name(name, &schema)).transpose()?;
    let checks = Checks::new(&spec.options, None, context)?;
    // One part keeps the rows in the files' order, by which the last of a key is its newest.
    let volume = Volume { writers: spec.options.num_mappers, ..Volume::in_parts(1) };
    let input = Box::new(RepeatedInput::of_files(dataset, Wanted::all(&schema, &zone), volume));
    let upsert = Some(Upsert { key, newest_by, ..Upsert::default() });
    let outcome =
        Transfer { upsert, ..Transfer::new(input, target, Delivery::new(&spec.target, &checks)) }.run(context)?;
    Ok(Outcome { source: place.to_string(), ..outcome })
}

/// A merge takes after the files that are there, so it knows the targets that are made of files.
fn open_target(
    spec: &Merge,
    new: Option<&Description>,
    identity: &str,
    context: Context<'_>,
) -> Result<(Box<dyn Target>, OldColumns)> {
    let (incoming, mut options) = (Incoming { identity, ..Incoming::default() }, spec.target.options.clone());
    let opening = opening(&spec.target, &incoming, context)?;
    let (target, old) = match (UrlKind::of(&spec.target.url), &spec.onto) {
        (UrlKind::Files, _) => onto_directory(files::target(&opening, options.files.take())?, new, spec, context)?,
        (UrlKind::Table("hive"), None) => {
            onto_table(hive::target(&opening, options.files.take(), options.hive.take())?, spec)?
        }
        _ => return Err(Error::usage("a merge writes a directory, or changes a Hive table where it is")),
    };
    require_no_options(&options, target.as_ref())?;
    require_abilities(&spec.target, &incoming, target.as_ref()).map(|()| (target, old))
}

fn onto_table(mut target: HiveTarget, spec: &Merge) -> Result<(Box<dyn Target>, OldColumns)> {
    if target.overwrites || !matches!(target.creation, Creation::Never | Creation::IfAbsent) || target.emptied.is_some()
    {
        return Err(Error::usage(
            "a merge keeps the older rows where they are, so it neither creates nor empties a table",
        ));
    }
    target.creation = Creation::Never;
    recover(&target, spec)?;
    let schema = HiveTable::open(&target.metastore, &target.name, spec.text.clone(), TimeZone::UTC)?.schema();
    let fixed_keys = || target.files.partition_by.iter().filter(|key| key.value.is_some());
    let varying =
        schema.fields().iter().filter(|field| !fixed_keys().any(|key| key.name.eq_ignore_ascii_case(field.name())));
    let columns = Some(varying.map(|field| field.as_ref().clone()).collect());
    Ok((Box::new(target), OldColumns { columns, carried: Vec::new() }))
}

/// What is known of the older rows' columns.
struct OldColumns {
    columns: Option<Vec<Field>>,
    /// Those that the files name, and that stay where the newer rows lack them.
    carried: Vec<Field>,
}

/// An interrupted commit must be settled before the older rows can be read.
fn recover(target: &dyn Target, spec: &Merge) -> Result<()> {
    if spec.options.dry_run { Ok(()) } else { target.recover("").map(drop) }
}

pub(super) fn texts(names: impl IntoIterator<Item = String>) -> Vec<Field> {
    names.into_iter().map(|name| Field::new(name, DataType::Utf8, true)).collect()
}

/// The target, which has the older rows' format and partitions, and their columns if those are known.
fn onto_directory(
    mut target: FileTarget,
    new: Option<&Description>,
    spec: &Merge,
    context: Context<'_>,
) -> Result<(Box<dyn Target>, OldColumns)> {
    let onto = spec.onto.as_ref().map_or(Ok(target.directory.clone()), |onto| context.site.locate(onto))?;
    let is_in_place = target.directory.is_same(&onto)?;
    if is_in_place {
        recover(&target, spec)?;
    }
    let mut text = TextInput { has_header: spec.old_text_has_header, ..spec.text.clone() };
    text.has_header = Dataset::list(&onto, text.clone())?.has_headers();
    let old = Description::of(&onto, &text)?;
    let model = old.as_ref().or(new);
    model.map_or(Ok(()), |model| require_layout(&spec.expected, model))?;
    // A default format gives way to text that is there.
    let wanted = match &target.format {
        own if model.is_none() || matches!(own, FileFormat::Text(_)) => own.clone(),
        _ => FileFormat::Text(TextFormat::default()),
    };
    target.format = match (model.and_then(|model| model.format.clone()), wanted) {
        (Some(own), _) => own,
        (None, FileFormat::Text(asked)) => FileFormat::Text(TextFormat {
            dialect: written_dialect(spec),
            nulls: text.nulls,
            has_header: text.has_header,
            // Bare text is passed on as it is, with no quotes that it never had.
            allow_ambiguous: asked.allow_ambiguous || old.iter().chain(new).all(|side| side.is_bare_text),
            ..asked
        }),
        (None, asked) => asked,
    };
    let keys = model.map(|model| model.partition_keys.clone()).unwrap_or_default();
    if is_in_place {
        target.if_exists = IfExists::Append;
    } else {
        target.merges_onto = Some(onto);
    }
    (target.types, target.prefix) = (Types::Real, target.prefix.replace("-m-", "-r-"));
    target.partition_by = keys.iter().map(|name| PartitionKey { name: name.clone(), value: None }).collect();
    let carried = old.iter().filter(|old| old.states_columns).flat_map(|old| old.columns.clone()).flatten().collect();
    let columns = old.map(|old| [old.columns.unwrap_or_else(|| numbered(old.field_count)), texts(keys)].concat());
    Ok((Box::new(target), OldColumns { columns, carried }))
}

/// Text is written as it is read. `None` if the spec says nothing of it.
fn written_dialect(spec: &Merge) -> Option<Dialect> {
    let TextInput { field, line, enclose, escape, .. } = spec.text;
    field.or(line).or(enclose).or(escape)?;
    let (field, line) = (field.unwrap_or(Dialect::PLAIN.field), line.unwrap_or(Dialect::PLAIN.line));
    Some(Dialect { field, line, enclose, always_enclose: enclose.is_some() && spec.always_encloses, escape })
}

fn require_layout(expected: &ExpectedLayout, model: &Description) -> Result<()> {
    let format = model.format.clone().unwrap_or(FileFormat::Text(TextFormat::default()));
    let types = match (model.has_sqoop_types, model.has_hive_types) {
        (true, _) => Types::Sqoop { real_decimals: false },
        (_, true) => Types::Hive,
        _ => Types::Real,
    };
    let lowered = |keys: &[String]| keys.iter().map(|key| key.to_lowercase()).collect::<Vec<_>>();
    let setting = match expected {
        ExpectedLayout { format: Some(own), .. } if discriminant(own) != discriminant(&format) => match own {
            FileFormat::Text(_) => "FileFormat::Text",
            FileFormat::Parquet => "FileFormat::Parquet",
            FileFormat::Avro => "FileFormat::Avro",
            FileFormat::Orc => "FileFormat::Orc",
            FileFormat::Sequence => "FileFormat::Sequence",
        },
        ExpectedLayout { types: Some(own), .. }
            if model.format.is_some() && discriminant(own) != discriminant(&types) =>
        {
            "types"
        }
        ExpectedLayout { partition_by: Some(own), .. } if lowered(own) != lowered(&model.partition_keys) => {
            "partition_by"
        }
        _ => return Ok(()),
    };
    Err(Error::usage(format!(
        "{} cannot be followed, since a merge keeps the format, types and partitions of its files; leave it out, and \
         change those afterwards with ladle sql",
        Setting(setting)
    )))
}

pub(super) fn numbered(count: usize) -> Vec<Field> {
    texts((1..=count).map(|number| format!("#{number}")))
}

/// Of the newer rows: their own, else those that the user names, else the older rows'.
fn columns(spec: &Merge, new: Option<Description>, old: Option<Vec<Field>>) -> Result<Vec<Field>> {
    let named = spec.columns.as_deref().map(trimmed).map(texts);
    let Some(new) = new else {
        return Ok(named.or(old).unwrap_or_else(|| texts(trimmed(&spec.target.write.merge_key))));
    };
    if let Some((named, own)) = named.clone().zip(new.columns.as_ref()).filter(|_| new.states_columns)
        && let Some(other) = columns_beyond(own, &Schema::new(named)).first()
    {
        return Err(Error::usage(format!(
            "{} names the fields of text and picks none, and the newer rows have {} too; leave it out",
            Setting("columns"),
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
            "text does not say which field is {name}, and ladle loads no generated class; list the fields with {}, or give the key's number",
            Setting("columns")
        ))),
        None => require_column(schema.fields().iter().map(|field| field.name().as_str()), &name).map(|_| name),
    }
}
