//! The flags of a connection, as a database and its login.

use std::io::{self, IsTerminal};

use ladle_core::{Error, ErrorKind, Result, ResultExt};
use ladle_jobs::UrlKind;
use ladle_jobs::spec::{DatabaseSpec, Login, Password, Secret};

use crate::arguments::Connection;
use crate::invocation::Invocation;

pub fn is_postgres(url: &str) -> bool {
    UrlKind::of(url) == UrlKind::Database("postgresql")
}

/// Sqoop's --direct runs each database's own tools. Only MySQL's spell values in a way that ladle follows.
pub fn has_postgres(flags: &Connection) -> bool {
    flags.connect.iter().any(|url| is_postgres(url))
}

/// That of the first --connect.
pub fn database(flags: &Connection, invocation: &Invocation) -> Result<DatabaseSpec> {
    let url = flags.connect.first().map_or("", String::as_str);
    Ok(DatabaseSpec { url: url.into(), login: login(flags, has_postgres(flags), invocation)? })
}

/// It may ask for the password. `has_schema` says that the words after `--` are for PostgreSQL.
pub fn login(flags: &Connection, has_schema: bool, invocation: &Invocation) -> Result<Login> {
    if flags.verbose {
        log::set_max_level(log::LevelFilter::Debug);
    }
    Ok(Login {
        username: flags.username.clone(),
        password: password(flags)?,
        parameter_file: flags.connection_param_file.as_ref().map(Into::into),
        schema: if has_schema { schema(&invocation.extras)? } else { None },
    })
}

fn password(flags: &Connection) -> Result<Option<Password>> {
    if flags.prompt_password {
        let line = match io::stdin().is_terminal() {
            true => rpassword::prompt_password("Enter password: "),
            false => io::stdin().lines().next().transpose().map(Option::unwrap_or_default),
        };
        let line = line.or_fail(ErrorKind::Usage, "cannot read the password")?;
        return Ok(Some(Password::Text(Secret(line.trim_end_matches(['\r', '\n']).into()))));
    } else if flags.password.is_some() {
        log::warn!(target: "tool.BaseSqoopTool", "A password on the command line is visible to other users. Prefer --password-file or -P.");
    }
    let alias = flags.password_alias.clone().map(Password::Alias);
    let file = flags.password_file.as_ref().map(|path| Password::File(path.into()));
    Ok(alias.or(file).or(flags.password.clone().map(|text| Password::Text(Secret(text)))))
}

/// The one option that Sqoop takes after `--` for PostgreSQL, as far as ladle does.
fn schema(extras: &[String]) -> Result<Option<String>> {
    match extras.iter().flat_map(|word| word.splitn(2, '=')).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        ["--schema" | "-schema", name] => Ok(Some(name.into())),
        _ => Err(Error::usage("after --, PostgreSQL takes only --schema NAME")),
    }
}
