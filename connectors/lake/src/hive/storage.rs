//! Hive's input formats and SerDes, as ladle's file formats and back.

use ladle_core::{Error, Result};
use ladle_formats::Matching;
use ladle_formats::text::{Dialect, HiveText, NullTokens, TextFormat};
use serde_json::Value;

use super::definition::{StorageDescriptor, TableDefinition};
use super::metastore::Metastore;
use super::wire::Properties;
use crate::files::{FileFormat, FormatKind, TextInput};

pub const FIELD: &str = "field.delim";
pub const ESCAPE: &str = "escape.delim";
pub const NULL: &str = "serialization.null.format";
const ESCAPES_BREAKS: &str = "serialization.escape.crlf";
const SPARK_PROVIDER: &str = "spark.sql.sources.provider";

/// The names that Parquet's input format had in early Hive and Impala.
const OLD_PARQUET_INPUTS: [&str; 2] = ["DeprecatedParquetInputFormat", "ParquetInputFormat"];

/// Each format's SerDe, input format and output format, under `org.apache.hadoop`.
const CLASSES: [(FormatKind, [&str; 3]); 4] = [
    (
        FormatKind::Text,
        ["hive.serde2.lazy.LazySimpleSerDe", "mapred.TextInputFormat", "hive.ql.io.HiveIgnoreKeyTextOutputFormat"],
    ),
    (
        FormatKind::Parquet,
        [
            "hive.ql.io.parquet.serde.ParquetHiveSerDe",
            "hive.ql.io.parquet.MapredParquetInputFormat",
            "hive.ql.io.parquet.MapredParquetOutputFormat",
        ],
    ),
    (
        FormatKind::Avro,
        [
            "hive.serde2.avro.AvroSerDe",
            "hive.ql.io.avro.AvroContainerInputFormat",
            "hive.ql.io.avro.AvroContainerOutputFormat",
        ],
    ),
    (FormatKind::Orc, ["hive.ql.io.orc.OrcSerde", "hive.ql.io.orc.OrcInputFormat", "hive.ql.io.orc.OrcOutputFormat"]),
];

fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

/// How a new table in this format is stored. If no dialect is asked for, its text is escaped so that it can carry every
/// value.
pub fn storage_for(format: &FileFormat) -> Result<StorageDescriptor> {
    let (_, classes) = CLASSES
        .iter()
        .find(|(kind, _)| *kind == format.kind())
        .ok_or_else(|| Error::usage("Hive cannot read Sqoop's SequenceFiles; choose text, Parquet, Avro or ORC"))?;
    let [serde, input_format, output_format] = classes.map(|class| format!("org.apache.hadoop.{class}"));
    let mut properties = Properties::from([("serialization.format".into(), "1".into())]);
    if let FileFormat::Text(text) = format {
        let own = Dialect { field: '\u{1}', escape: Some('\\'), ..Dialect::PLAIN };
        let dialect = text.dialect.as_ref().unwrap_or(&own);
        if dialect.line != '\n'
            || dialect.always_enclose
            || !dialect.field.is_ascii()
            || dialect.escape.is_some_and(|escape| !escape.is_ascii())
        {
            return Err(Error::usage(
                "Hive's text has lines that end in \\n, an ASCII delimiter and escape, and no enclosed fields; leave \
                 out the flags that say otherwise",
            ));
        } else if dialect.enclose.is_some() {
            log::warn!("Hive knows no enclosed fields, so a value with a delimiter is escaped, or stops the job.");
        }
        let mut set = |key: &str, value: String| properties.insert(key.into(), value);
        set(FIELD, dialect.field.into());
        set("serialization.format", dialect.field.into());
        set("line.delim", "\n".into());
        if let Some(escape) = dialect.escape {
            set(ESCAPE, escape.into());
            set(ESCAPES_BREAKS, "true".into());
        }
        // Sqoop's own token is declared, or Hive would take it for text.
        let null = text.nulls.string.clone().or(text.dialect.as_ref().map(|_| "null".into()));
        null.filter(|null| null != "\\N").and_then(|null| set(NULL, null));
    }
    Ok(StorageDescriptor {
        serde,
        input_format,
        output_format,
        serde_properties: properties,
        ..StorageDescriptor::default()
    })
}

/// How the files of a table, or of one of its partitions, are stored.
pub struct StorageFormat {
    pub kind: FormatKind,
    /// The properties of the table and of its SerDe. Where both have one, the table's wins, as in Hive.
    properties: Properties,
}

impl StorageFormat {
    pub fn of(table: &TableDefinition, storage: &StorageDescriptor) -> Result<Self> {
        let refusal = |why: String| Err(Error::usage(why));
        if table.kind.contains("VIEW") {
            return refusal("it is a view".into());
        } else if !["MANAGED_TABLE", "EXTERNAL_TABLE", ""].contains(&table.kind.as_str()) {
            return refusal(format!("it is of the kind {}, which ladle does not support", table.kind));
        } else if table.is_true("transactional") {
            return refusal("it is transactional (ACID), and only Hive itself can read or write it rightly".into());
        } else if let Some(handler) = table.properties.get("storage_handler").or(table.properties.get("table_type")) {
            return refusal(format!("it is kept by {}, which ladle does not support", simple_name(handler)));
        }
        let (serde, input) = (simple_name(&storage.serde), simple_name(&storage.input_format));
        let matches = |(kind, [own_serde, own_input, _]): &&(FormatKind, [&str; 3])| {
            // Hudi and symlink tables share these SerDes. Their input formats choose which files count.
            let is_old_name = *kind == FormatKind::Parquet && OLD_PARQUET_INPUTS.contains(&input);
            serde == simple_name(own_serde) && (input == simple_name(own_input) || is_old_name)
        };
        let Some((kind, _)) = CLASSES.iter().find(matches) else {
            return refusal(format!(
                "it is stored by {input} and {serde}; ladle takes Hive's plain text, Parquet, Avro and ORC"
            ));
        };
        let properties = storage.serde_properties.clone().into_iter().chain(table.properties.clone()).collect();
        let stored = Self { kind: *kind, properties };
        let unsupported = [
            (
                "serialization.encoding",
                stored
                    .get("serialization.encoding")
                    .is_some_and(|name| !name.replace('-', "").eq_ignore_ascii_case("utf8")),
            ),
            ("skip.footer.line.count", stored.count("skip.footer.line.count") > 0),
            ("serialization.last.column.takes.rest", stored.is_true("serialization.last.column.takes.rest")),
            (
                "textinputformat.record.delimiter",
                stored.get("textinputformat.record.delimiter").is_some_and(|end| end != "\n"),
            ),
            (
                "hive.serialization.decode.binary.as.base64",
                stored.is_false("hive.serialization.decode.binary.as.base64")
                    && storage.columns.iter().any(|column| column.hive_type == "binary"),
            ),
            ("last_commit_time_sync", stored.get("last_commit_time_sync").is_some()),
        ];
        if let Some((property, _)) = unsupported.iter().find(|(_, is_set)| *is_set) {
            return refusal(format!("it has the property {property}, which ladle does not follow"));
        }
        let Some(provider) = stored.get(SPARK_PROVIDER).map(str::to_lowercase) else { return Ok(stored) };
        if !["parquet", "orc", "avro", "hive"].contains(&simple_name(&provider).trim_end_matches("fileformat")) {
            refusal(format!("Spark keeps it as {provider} ({SPARK_PROVIDER}), which ladle does not support"))
        } else if !table.keys.is_empty()
            && provider != "hive"
            && stored.get("spark.sql.partitionProvider") != Some("catalog")
        {
            refusal("Spark does not list its partitions in the metastore; run MSCK REPAIR TABLE in Spark first".into())
        } else {
            Ok(stored)
        }
    }

    /// The schema of an Avro table that has one of its own. It wins over the columns in the metastore.
    pub fn avro_schema(&self, metastore: &Metastore) -> Result<Option<Value>> {
        let schema = match (self.kind, self.get("avro.schema.literal"), self.get("avro.schema.url")) {
            (FormatKind::Avro, Some(literal), _) if literal != "none" => literal.as_bytes().to_vec(),
            (FormatKind::Avro, _, Some(url)) if url != "none" => metastore.locate(url)?.read()?.to_vec(),
            _ => return Ok(None),
        };
        serde_json::from_slice(&schema)
            .map(Some)
            .map_err(|cause| Error::usage("its Avro schema is not JSON").with_cause(cause))
    }

    /// How the columns in the files are matched to the table's. `avro_schema` is the table's own, if it has one.
    pub fn matching(&self, avro_schema: Option<&Value>) -> Matching {
        const POSITIONAL_ORC: &str = "orc.force.positional.evolution";
        match (self.kind, avro_schema) {
            (FormatKind::Avro, Some(schema)) => Matching::Avro(schema.clone()),
            (FormatKind::Parquet, _) if self.is_true("parquet.column.index.access") => Matching::Positions,
            (FormatKind::Orc, _) if self.is_true(POSITIONAL_ORC) => Matching::Positions,
            (FormatKind::Orc, _) if self.is_false(POSITIONAL_ORC) || self.get(SPARK_PROVIDER).is_some() => {
                Matching::OrcNames
            }
            (FormatKind::Orc, _) => Matching::Either,
            _ => Matching::Names,
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(String::as_str)
    }

    fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn is_false(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("false"))
    }

    fn count(&self, key: &str) -> usize {
        self.get(key).and_then(|count| count.trim().parse().ok()).unwrap_or(0)
    }

    /// A delimiter or escape. Hive reads a number as the byte of that value, and takes the first character of any other
    /// text.
    fn character(&self, key: &str) -> Option<char> {
        let text = self.get(key)?;
        text.parse::<i8>().map_or(text.chars().next(), |byte| Some(char::from(byte as u8)))
    }

    fn dialect(&self) -> Result<Dialect> {
        let field = self.character(FIELD).or(self.character("serialization.format")).unwrap_or('\u{1}');
        let escape = self.get(ESCAPE).map(|_| self.character(ESCAPE).unwrap_or('\\'));
        if !field.is_ascii() || escape.is_some_and(|escape| !escape.is_ascii()) {
            return Err(Error::usage("its delimiter or escape is not ASCII"));
        }
        Ok(Dialect { field, escape, ..Dialect::PLAIN })
    }

    fn null(&self) -> String {
        self.get(NULL).unwrap_or("\\N").into()
    }

    pub fn text_input(&self) -> Result<TextInput> {
        let Dialect { field, escape, .. } = self.dialect()?;
        Ok(TextInput {
            field: Some(field),
            escape,
            nulls: NullTokens { string: Some(self.null()), non_string: Some(self.null()) },
            is_hives: true,
            skipped_lines: self.count("skip.header.line.count"),
            ..TextInput::default()
        })
    }

    /// The format to write. Hive would read the texts of NULL that were `asked` for as values. So they are used only if
    /// ambiguous text is allowed and the table declares no text of NULL.
    pub fn format(&self, asked: &FileFormat) -> Result<FileFormat> {
        Ok(match self.kind {
            FormatKind::Parquet => FileFormat::Parquet,
            FormatKind::Avro => FileFormat::Avro,
            FormatKind::Orc => FileFormat::Orc,
            _ if self.count("skip.header.line.count") > 0 => {
                return Err(Error::usage(
                    "it has skip.header.line.count, so Hive would skip the first rows of each file",
                ));
            }
            _ => {
                let asked = if let FileFormat::Text(text) = asked { text.clone() } else { TextFormat::default() };
                let hive = HiveText { null: self.null(), escapes_breaks: self.is_true(ESCAPES_BREAKS) };
                let is_as_asked = asked.allow_ambiguous && self.get(NULL).is_none();
                let nulls = if is_as_asked { asked.nulls.clone() } else { NullTokens::default() };
                FileFormat::Text(TextFormat { dialect: Some(self.dialect()?), hive: Some(hive), nulls, ..asked })
            }
        })
    }

    /// Whether files that are written in one of the two formats are read correctly in the other.
    pub fn is_like(&self, other: &Self) -> bool {
        let text = |stored: &Self| (stored.dialect().ok(), stored.null(), stored.is_true(ESCAPES_BREAKS));
        self.kind == other.kind && (self.kind != FormatKind::Text || text(self) == text(other))
    }
}
