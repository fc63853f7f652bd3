//! Hive's `key=value` directories.

use arrow_array::{BinaryArray, RecordBatch};
use arrow_schema::DataType;
use jiff::tz::TimeZone;
use ladle_core::{Error, Result, Setting, quoted};
use ladle_values::Spelling;
use ladle_values::spell::Speller;

/// Hive's directory for the rows whose key is NULL.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
/// The longest name that a directory can have on HDFS and most disks.
const MOST_NAME_BYTES: usize = 255;

/// A key and where its value comes from.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PartitionKey {
    pub name: String,
    /// The value for all rows. If it is `None`, each row's value comes from the column with the key's name.
    pub value: Option<String>,
}

pub fn key_and_value(name: &str) -> Option<(String, Option<String>)> {
    let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (key, value) = name.split_once('=')?;
    Some((decoded(key), (value != DEFAULT_PARTITION).then(|| decoded(value))))
}

pub fn directory_name(key: &str, value: Option<&str>) -> Result<String> {
    let escaped = |text: &str| -> String {
        let is_special = |character: char| character.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(character);
        text.chars().map(|own| if is_special(own) { format!("%{:02X}", own as u8) } else { own.into() }).collect()
    };
    let name = format!("{}={}", escaped(key), escaped(value.unwrap_or(DEFAULT_PARTITION)));
    let why = match value {
        Some("" | DEFAULT_PARTITION) => "Hive's layout would turn into NULL",
        _ if name.len() > MOST_NAME_BYTES => "is too long for a directory's name",
        _ => return Ok(name),
    };
    let value = quoted(value.unwrap_or_default());
    Err(Error::data(format!(
        "the partition key {key} is {value}, which {why}; change it with {}",
        Setting("transform")
    )))
}

pub fn path_of(partition: &[(String, Option<String>)]) -> Result<String> {
    let names = partition.iter().map(|(key, value)| directory_name(key, value.as_deref()));
    Ok(names.collect::<Result<Vec<_>>>()?.join("/"))
}

/// A column's values as they stand in directories' names.
pub fn spell_values(batch: &RecordBatch, column: usize, zone: &TimeZone) -> Result<BinaryArray> {
    let (array, field) = (batch.column(column), batch.schema_ref().field(column));
    let is_javas = matches!(field.data_type(), DataType::Boolean | DataType::Float32 | DataType::Float64);
    let speller = Speller { spelling: if is_javas { Spelling::Java } else { Spelling::MySql }, zone: zone.clone() };
    let values = speller.spell(array, field)?;
    if let Some((row, _)) = speller.repeated_wall_times(array).first() {
        let message = format!("the partition key {} is a time that the clocks showed twice", field.name());
        return Err(Error::data(message).at_row(*row).with_remedy(ladle_core::Remedy::WriteUtc));
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_makes_one_directory_that_gives_it_back() {
        let mut random = fastrand::Rng::with_seed(13);
        for _ in 0..5000 {
            let value: String = (0..random.usize(1..6))
                .map(|_| random.choice("a%/=é \n:25.".chars().collect::<Vec<_>>()).unwrap())
                .collect();
            let name = directory_name("k", Some(&value)).unwrap();
            assert!(!name.contains(['/', ':', '\n']));
            assert_eq!(key_and_value(&name), Some(("k".into(), Some(value))));
        }
    }
}
