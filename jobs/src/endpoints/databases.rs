//! Opening a database with its login.

use std::path::Path;

use ladle_core::{Error, Result, Setting, lock};
use ladle_databases::database::Database;
use ladle_storage::security::{PROVIDER_PATH, stored_secret};

use super::schemes::{UrlKind, driver};
use crate::context::{Connections, Context, Parameters};
use crate::site::Site;
use crate::spec::{DatabaseSpec, Login, Password, passwords};
use crate::text_file;

const PASSWORD_LOADER: &str = "org.apache.sqoop.credentials.loader.class";

/// A database, to list its tables or to run a statement in. It connects when it is first asked something.
pub fn open_database(spec: &DatabaseSpec, site: &Site) -> Result<Database> {
    Connections::default().open(spec, site)
}

/// Fails unless ladle can read the URL as a database's. Nothing is connected to.
pub fn check_database_url(url: &str) -> Result<()> {
    driver(url)(url, &[]).map(drop)
}

pub(crate) fn connect(spec: &DatabaseSpec, context: Context<'_>) -> Result<Database> {
    let database = lock(context.connections).open(spec, context.site)?;
    if database.is_relative() && context.spec.options().cluster.is_some() {
        return Err(Error::usage(format!(
            "executors would look for {database} in their own directories; give its absolute path"
        )));
    }
    Ok(database)
}

impl Connections {
    /// The same database each time that a job names it.
    fn open(&mut self, spec: &DatabaseSpec, site: &Site) -> Result<Database> {
        let DatabaseSpec { url, login } = spec;
        if let Some((_, database)) = self.databases.iter().find(|(own, _)| own.url == *url && own.login == *login) {
            return Ok(database.clone());
        }
        let schema = login.schema.clone().filter(|_| UrlKind::of(url) == UrlKind::Database("postgresql"));
        let parameters: Vec<_> =
            schema.map(|name| ("schema".into(), name)).into_iter().chain(self.parameters(login, site)?).collect();
        let database = driver(url)(url, &parameters)?;
        self.databases.push((spec.clone(), database.clone()));
        Ok(database)
    }

    fn parameters(&mut self, login: &Login, site: &Site) -> Result<Parameters> {
        if let Some((_, parameters)) = self.logins.iter().find(|(own, _)| own == login) {
            return Ok(parameters.clone());
        }
        let password = login.password.as_ref().map(|password| read_password(password, site)).transpose()?;
        let own = [("user", login.username.clone()), ("password", password)];
        let mut parameters: Vec<_> =
            own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        if let Some(path) = &login.parameter_file {
            parameters.extend(read_parameters(path)?);
        }
        self.logins.push((login.clone(), parameters.clone()));
        Ok(parameters)
    }
}

fn read_parameters(path: &Path) -> Result<Vec<(String, String)>> {
    let path = path.to_string_lossy();
    let (text, mut parameters) = (text_file::read_text(&path)?, Vec::new());
    let mut properties = java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    // The library's message may quote the line, and with it a password.
    properties.read_into(|key, value| parameters.push((key, value))).map_err(|cause| {
        Error::usage(format!("{path}: line {} is not a Java property", cause.line_number().unwrap_or(1)))
    })?;
    if parameters.iter().any(|(name, value)| passwords::hides_password(name, value)) {
        return Err(Error::usage(format!("{path}: a line holds several parameters; give each a line of its own")));
    }
    Ok(parameters)
}

fn read_password(password: &Password, site: &Site) -> Result<String> {
    match password {
        Password::Text(secret) => Ok(secret.0.clone()),
        Password::Alias(alias) => stored_secret(alias, site.properties())?.ok_or_else(|| {
            Error::usage(format!(
                "no credential store has the alias {alias}; name the store with the property {PROVIDER_PATH}=jceks://..."
            ))
        }),
        Password::File(path) => {
            if site.properties().get(PASSWORD_LOADER).is_some_and(|class| !class.ends_with("FilePasswordLoader")) {
                let why = format!("{PASSWORD_LOADER} is not supported; the password file must be plain text");
                return Err(Error::usage(why));
            }
            let bytes = site.locate(path)?.read().map_err(|error| error.context(Setting("Password::File")))?;
            Ok(text_file::decode(&bytes, path)?.trim_end_matches(['\r', '\n']).to_owned())
        }
    }
}
