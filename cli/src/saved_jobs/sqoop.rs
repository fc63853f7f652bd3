//! Sqoop's saved jobs: reading them from HSQLDB's script, and the names that their settings have.

use std::collections::BTreeMap;

use ladle_core::{Error, Result};

/// Pairs of a Sqoop setting and the flag that takes the same value.
const VALUES: [(&str, &str); 46] = [
    ("db.connect.string", "connect"),
    ("db.username", "username"),
    ("db.password", "password"),
    ("db.password.file", "password-file"),
    ("db.password.alias", "password-alias"),
    ("db.table", "table"),
    ("db.column.list", "columns"),
    ("db.where.clause", "where"),
    ("db.query", "query"),
    ("db.query.boundary", "boundary-query"),
    ("db.split.column", "split-by"),
    ("mapreduce.num.mappers", "num-mappers"),
    ("import.all_tables.exclude", "exclude-tables"),
    ("hdfs.target.dir", "target-dir"),
    ("hdfs.warehouse.dir", "warehouse-dir"),
    ("compression.codec", "compression-codec"),
    ("null.string", "null-string"),
    ("null.non-string", "null-non-string"),
    ("input.null.string", "input-null-string"),
    ("input.null.non-string", "input-null-non-string"),
    ("codegen.java.classname", "class-name"),
    ("codegen.java.packagename", "package-name"),
    ("incremental.col", "check-column"),
    ("incremental.last.value", "last-value"),
    ("merge.key.col", "merge-key"),
    ("merge.old.path", "onto"),
    ("merge.new.path", "new-data"),
    ("hive.table.name", "hive-table"),
    ("hive.database.name", "hive-database"),
    ("hive.delims.replacement", "hive-delims-replacement"),
    ("hive.partition.key", "hive-partition-key"),
    ("hive.partition.value", "hive-partition-value"),
    ("hive.external.table.dir", "external-table-dir"),
    ("hcatalog.table.name", "hcatalog-table"),
    ("hcatalog.database.name", "hcatalog-database"),
    ("hcatalog.storage.stanza", "hcatalog-storage-stanza"),
    ("hcatalog.partition.keys", "hcatalog-partition-keys"),
    ("hcatalog.partition.values", "hcatalog-partition-values"),
    ("hbase.table", "hbase-table"),
    ("hbase.col.family", "column-family"),
    ("hbase.row.key.col", "hbase-row-key"),
    ("accumulo.table", "accumulo-table"),
    ("export.source.dir", "export-dir"),
    ("export.update.col", "update-key"),
    ("db.export.staging.table", "staging-table"),
    ("db.export.call", "call"),
];

/// Each entry has a Sqoop setting, one of its values, and the flag that this value stands for.
const CHOICES: [(&str, &str, &str); 21] = [
    ("db.require.password", "true", "prompt-password"),
    ("relaxed.isolation", "true", "relaxed-isolation"),
    ("direct.import", "true", "direct"),
    ("hdfs.append.dir", "true", "append"),
    ("hdfs.delete-target.dir", "true", "delete-target-dir"),
    ("hdfs.file.format", "SequenceFile", "as-sequencefile"),
    ("hdfs.file.format", "AvroDataFile", "as-avrodatafile"),
    ("hdfs.file.format", "ParquetFile", "as-parquetfile"),
    ("enable.compression", "true", "compress"),
    ("incremental.mode", "AppendRows", "incremental=append"),
    ("incremental.mode", "DateLastModified", "incremental=lastmodified"),
    ("hive.import", "true", "hive-import"),
    ("hive.overwrite.table", "true", "hive-overwrite"),
    ("hive.fail.table.exists", "true", "create-hive-table"),
    ("hive.drop.delims", "true", "hive-drop-import-delims"),
    ("hcatalog.create.table", "true", "create-hcatalog-table"),
    ("hcatalog.drop.and.create.table", "true", "drop-and-create-hcatalog-table"),
    ("hbase.create.table", "true", "hbase-create-table"),
    ("export.new.update", "AllowInsert", "update-mode=allowinsert"),
    ("db.clear.staging.table", "true", "clear-staging-table"),
    ("db.batch", "true", "batch"),
];

/// A saved argument as a line of `job --show`, by Sqoop's name where it has one.
pub fn show(argument: &str) -> String {
    let body = argument.trim_start_matches('-');
    let (flag, value) = body.split_once('=').unwrap_or((body, "true"));
    let choice = CHOICES.iter().find(|(.., own)| *own == body).map(|(key, value, _)| (*key, *value));
    let named = VALUES.iter().find(|(_, own)| *own == flag).map(|(key, _)| (*key, value));
    let (key, value) = choice.or(named).or(value.split_once('=').filter(|_| flag == "D")).unwrap_or((flag, value));
    format!("{key} = {value}")
}

/// One job's values, by their class and name.
#[derive(Default)]
pub struct SqoopJob(BTreeMap<(String, String), String>);

/// Extracts the string literals of an SQL statement, with `None` for each NULL.
fn values(mut rest: &str) -> Option<Vec<Option<String>>> {
    let mut values = Vec::new();
    while let Some(start) = [rest.find('\''), rest.find("NULL")].into_iter().flatten().min() {
        let is_null = rest[start..].starts_with('N');
        rest = &rest[start + 1..];
        let mut units = Vec::new();
        while !is_null && (!rest.starts_with('\'') || rest.starts_with("''")) {
            // HSQLDB writes all but plain ASCII as UTF-16 units.
            let escaped = rest.strip_prefix("\\u").and_then(|hex| u16::from_str_radix(hex.get(..4)?, 16).ok());
            let own = rest.chars().next()?;
            units.extend(escaped.map_or_else(|| own.encode_utf16(&mut [0; 2]).to_vec(), |unit| vec![unit]));
            rest = &rest[if escaped.is_some() { 6 } else { own.len_utf8() + usize::from(own == '\'') }..];
        }
        rest = &rest[1..];
        values.push((!is_null).then(|| String::from_utf16_lossy(&units)));
    }
    Some(values)
}

/// Applies the statements of a script, or of the log of changes that follows it.
pub fn read(text: &str, jobs: &mut BTreeMap<String, SqoopJob>) -> Result<()> {
    for (number, line) in (1..).zip(text.lines()) {
        let damaged = || Error::data(format!("line {number} is cut short or damaged"));
        // A log's line may start with the number of its session.
        let statement = line
            .trim()
            .split_once("*/")
            .filter(|(start, _)| start.starts_with("/*"))
            .map_or(line.trim(), |(_, rest)| rest);
        if let Some(rest) = statement.strip_prefix("INSERT INTO SQOOP_SESSIONS VALUES") {
            let row = values(rest).filter(|_| rest.ends_with(')')).and_then(|row| <[_; 4]>::try_from(row).ok());
            let Some([Some(job), Some(name), value, Some(class)]) = row else { return Err(damaged()) };
            jobs.entry(job).or_default().0.extend(value.map(|value| ((class, name), value)));
        } else if let Some(rest) = statement.strip_prefix("DELETE FROM SQOOP_SESSIONS") {
            let row = values(rest).ok_or_else(damaged)?;
            let [Some(job), Some(name), .., Some(class)] = &row[..] else { return Err(damaged()) };
            jobs.entry(job.clone()).or_default().0.remove(&(class.clone(), name.clone()));
        }
    }
    jobs.retain(|_, settings| !settings.0.is_empty());
    Ok(())
}

impl SqoopJob {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&("SqoopOptions".into(), name.into())).map(String::as_str)
    }

    /// The settings of a class whose names start with `prefix`, with that prefix removed.
    fn under<'a>(&'a self, class: &'a str, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let own = self.0.iter().filter(move |((own, _), _)| own == class);
        own.filter_map(move |((_, name), value)| Some((name.strip_prefix(prefix)?, value.as_str())))
    }

    /// The delimiter flags for input or output. Sqoop stores its defaults too, so the `usual` set gives no flags.
    fn delimiters(&self, side: &str, prefix: &str, usual: [u32; 4]) -> Vec<String> {
        let setting = |name: &str| self.get(&format!("codegen.{side}.delimiters.{name}"));
        let codes = ["field", "record", "enclose", "escape"]
            .map(|name| setting(name).and_then(|code| code.parse().ok()).unwrap_or(0));
        let enclose =
            if setting("enclose.required") == Some("true") { "enclosed-by" } else { "optionally-enclosed-by" };
        let flags = ["fields-terminated-by", "lines-terminated-by", enclose, "escaped-by"].into_iter().zip(codes);
        flags
            .filter(|(_, code)| *code != 0 && codes != usual)
            .map(|(flag, code)| format!("--{prefix}{flag}=\\0x{code:02x}"))
            .collect()
    }

    /// The tool and its arguments.
    pub fn command(&self) -> Vec<String> {
        let encoded =
            |text: &str| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string();
        let tool = self.under("schema", "sqoop.tool").next().map_or("", |(_, tool)| tool);
        let is_bookkeeping =
            |name: &str| name.starts_with("sqoop.job.storage") || name.ends_with("genericoptionsparser.used");
        let properties = self.under("config", "").filter(|(name, _)| !is_bookkeeping(name));
        let mut words: Vec<String> = [tool.to_owned()]
            .into_iter()
            .chain(properties.map(|(name, value)| format!("--D={name}={value}")))
            .collect();
        let parameters: String = self
            .under("SqoopOptions", "db.connect.params.")
            .map(|(name, value)| format!("&{name}={}", encoded(value)))
            .collect();
        for (key, flag) in VALUES {
            words.extend(self.get(key).filter(|_| flag != "num-mappers" || tool.contains("port")).map(
                |value| match flag {
                    "connect" if !value.contains('?') => {
                        format!("--{flag}={value}{}", parameters.replacen('&', "?", 1))
                    }
                    "connect" => format!("--{flag}={value}{parameters}"),
                    _ => format!("--{flag}={value}"),
                },
            ));
        }
        // Sqoop asks for the password of every job that keeps none, even one that needs none.
        let asks = self.get("db.username").is_some() && self.get("db.password.file").is_none();
        let is_chosen = |(key, value, flag): &&(&str, &str, &str)| {
            self.get(key) == Some(value) && (asks || *flag != "prompt-password")
        };
        words.extend(CHOICES.iter().filter(is_chosen).map(|(.., flag)| format!("--{flag}")));
        for kind in ["java", "hive"] {
            let prefix = format!("map.column.{kind}.");
            let pairs: Vec<_> = self
                .under("SqoopOptions", &prefix)
                .map(|(column, own)| format!("{}={}", encoded(column), encoded(own)))
                .collect();
            words.extend((!pairs.is_empty()).then(|| format!("--map-column-{kind}={}", pairs.join(","))));
        }
        let field = if self.get("hive.import") == Some("true") { 1 } else { 44 };
        words.extend(
            self.delimiters("output", "", [field, 10, 0, 0])
                .into_iter()
                .chain(self.delimiters("input", "input-", [0; 4])),
        );
        let mut extras: Vec<_> = self.under("SqoopOptions", "tool.arguments.").collect();
        extras.sort_by_key(|(number, _)| number.parse::<u32>().ok());
        words
            .into_iter()
            .chain(["--".into()])
            .chain(extras.into_iter().map(|(_, word)| word.to_owned()).filter(|word| word != "--"))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_escapes_and_the_log_of_changes_are_followed_and_no_cut_panics() {
        let script = r"INSERT INTO SQOOP_SESSIONS VALUES('j','db.where.clause','a = ''NULL \u00e9\ud83d\ude00''\u000a','SqoopOptions')
            INSERT INTO SQOOP_SESSIONS VALUES('j','incremental.last.value','1','SqoopOptions')
            INSERT INTO SQOOP_SESSIONS VALUES('j','import.fetch.size',NULL,'SqoopOptions')
            /*C2*/DELETE FROM SQOOP_SESSIONS WHERE JOB_NAME='j' AND PROPNAME='incremental.last.value' AND PROPVAL='1' AND PROPCLASS='SqoopOptions'
            INSERT INTO SQOOP_SESSIONS VALUES('j','incremental.last.value','2','SqoopOptions')";
        let mut jobs = BTreeMap::new();
        read(script, &mut jobs).unwrap();
        assert_eq!(jobs["j"].command(), ["", "--where=a = 'NULL é😀'\n", "--last-value=2", "--"]);
        for end in 0..script.len() {
            let _ = read(&script[..end], &mut jobs);
        }
    }
}
