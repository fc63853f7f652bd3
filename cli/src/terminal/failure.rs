//! Errors, with their ways out worded as flags.

use ladle_engine::{Error, ErrorKind, Job, Remedy};

/// A signal breaks the job's connections, and the error that this gives is only its echo.
pub fn cause_of(error: Error, job: &Job) -> Error {
    let is_signalled = crate::signals::exit_code() > 128 && !job.is_committing();
    if is_signalled { Error::new(ErrorKind::Cancelled, "the job was cancelled, and published nothing") } else { error }
}

/// `line` is the logger and the words by which Sqoop reports this tool's failure.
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
        Remedy::TinyIntAsNumber => "To keep the numbers, add tinyInt1isBit=false to the --connect URL.",
        Remedy::EscapeValues => {
            r#"To carry every value, add --escaped-by '\\' and --enclosed-by '"'. To drop line breaks, add --hive-drop-import-delims."#
        }
        Remedy::ChooseNullToken => r"Choose another text for NULL, such as --null-string '\\N' --null-non-string '\\N'.",
        Remedy::AllowAmbiguousText => "To write it as Sqoop did, although it will be misread, add --allow-ambiguous-text.",
        Remedy::ReplaceOrAppend => "To replace it, add --delete-target-dir. To add to it, add --append.",
        Remedy::CheckCredentials => "Check --username, and give the password by -P, --password-file or --password.",
        Remedy::UseRealTypes => "To write exact types in place of Sqoop's, add --types real.",
        Remedy::WriteUtc => "To write instants with no ambiguity, add --time-zone UTC.",
    }
    .to_owned()
}
