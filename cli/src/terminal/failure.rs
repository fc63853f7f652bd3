//! Prints errors, with advice that names the flags which would fix them.

use ladle_core::{Error, ErrorKind, Job, Remedy};

/// Reports a signal as a cancellation. It breaks the job's connections, and their errors would mislead.
pub fn cause_of(error: Error, job: &Job) -> Error {
    let is_signalled = crate::signals::exit_code() > 128 && !job.is_committing();
    if is_signalled { Error::new(ErrorKind::Cancelled, "the job was cancelled, and published nothing") } else { error }
}

pub fn exit_code(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Cancelled => crate::signals::exit_code(),
        _ => 1,
    }
}

/// `line` has the logger name and the message prefix with which Sqoop reports this tool's failure.
pub fn report_failure(error: &Error, line: Option<(&str, &str)>) {
    match line {
        Some((logger, words)) => log::error!(target: logger, "{words}: {error}"),
        None => log::error!("{error}"),
    }
    for remedy in error.remedies() {
        log::error!("{}", advice(remedy));
    }
}

fn advice(remedy: &Remedy) -> String {
    match remedy {
        Remedy::MapToText(column) => return format!("To keep the column as text, add --map-column-java {column}=String."),
        Remedy::ExplicitLocalPath(uri) => {
            return format!("Set HADOOP_CONF_DIR, or, to replace this local directory, write --target-dir {uri}.");
        }
        Remedy::UseDelimiter(delimiter) => {
            let written = if delimiter.is_control() { format!("\\{:03o}", u32::from(*delimiter)) } else { delimiter.to_string() };
            return format!("If that is the delimiter, add --input-fields-terminated-by '{}'.", written.replace(r"\011", r"\t"));
        }
        Remedy::UseNullToken(token) => {
            let token = token.replace('\\', r"\\");
            return format!("If that means NULL, add --input-null-string '{token}' --input-null-non-string '{token}'.");
        }
        Remedy::KeepZeroDates(column) => {
            return format!("If it was a zero date, give both the import and the export --map-column-java {column}=String.");
        }
        Remedy::RaiseMemoryLimit => "To give it more, raise --memory-limit, or lower -m, since the threads share the limit.",
        Remedy::AddColumns => "To add it to the table, add --add-columns.",
        Remedy::NameOldColumns => "If the source has gained columns, list those of the old files, in their order, with --old-columns.",
        Remedy::EscapeForHive => {
            r"To carry every value, set the table's SerDe properties escape.delim=\ and serialization.escape.crlf=true. To drop line breaks, add --hive-drop-import-delims."
        }
        Remedy::UseHeader => "To match the columns by that line, add --header.",
        Remedy::ListColumns => "If the files hold other columns than the table, list them in their order with --columns.",
        Remedy::AllowErrors => "To set bad records aside and load the rest, add --max-errors N --reject-dir DIR.",
        Remedy::AllowLongerRecords => "If records really are that long, raise --max-record-size.",
        Remedy::CommitInSteps => "To load it all the same, giving up all or nothing, add --commit-every N, such as 10000 rows.",
        Remedy::ClearStagingTable => "To empty it first, add --clear-staging-table.",
        Remedy::TinyIntAsNumber => "To keep the numbers, add tinyInt1isBit=false to the --connect URL.",
        Remedy::EscapeValues => {
            r#"To carry every value, add --escaped-by '\\' and --enclosed-by '"'. To drop line breaks, add --hive-drop-import-delims."#
        }
        Remedy::ChooseNullToken => {
            r"Choose a text for NULL that no value equals, such as --null-string '\\N' --null-non-string '\\N', or '<null>' if a value is \N. Rows that are already in the target keep the old text, so import them again too."
        }
        Remedy::AllowAmbiguousText => "To write it as Sqoop did, although it will be misread, add --allow-ambiguous-text.",
        Remedy::ReplaceOrAppend => "To replace it, add --delete-target-dir. To add to it, add --append.",
        Remedy::CheckCredentials => "Check --username, and give the password by -P, --password-file or --password.",
        Remedy::UseRealTypes => {
            "Parquet and Avro with --types real keep the value exactly. A directory that has files keeps their types, so import to a new one."
        }
        Remedy::WriteUtc => "To write instants with no ambiguity, add --time-zone UTC.",
    }
    .to_owned()
}
