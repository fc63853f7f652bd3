//! The parts that all databases' URLs have.

use ladle_engine::{Error, Result};
use percent_encoding::percent_decode_str;
use url::Url;

pub struct Address {
    pub hosts: Vec<(String, u16)>,
    pub database: Option<String>,
    /// The login, as `user` and `password`, and then those after the `?`.
    pub parameters: Vec<(String, String)>,
}

/// The URL's scheme in lower case, without `jdbc:`, and what follows it.
pub fn split_scheme(url: &str) -> (String, &str) {
    let (scheme, rest) = url.trim().trim_start_matches("jdbc:").split_once(':').unwrap_or_default();
    (scheme.to_ascii_lowercase(), rest)
}

impl Address {
    /// `text` is what follows the `//`. No error repeats it, since it may hold a password.
    pub fn parse(text: &str, scheme: &str, default_port: u16) -> Result<Self> {
        let form = format!("write it as jdbc:{scheme}://host[:port]/database[?name=value&...]");
        let malformed = |what: &str| Error::usage(format!("the connection URL has {what}; {form}"));
        let (location, query) = text.split_once('?').unwrap_or((text, ""));
        let (login, location) = location.rsplit_once('@').unwrap_or(("", location));
        let (hosts, database) = location.split_once('/').unwrap_or((location, ""));
        if database.contains(';') {
            return Err(malformed("parameters after a semicolon"));
        } else if database.contains('=') {
            return Err(malformed("parameters with no question mark before them"));
        }
        let hosts = hosts.split(',').map(|host| {
            let host =
                if host.is_empty() || host.starts_with(':') { format!("localhost{host}") } else { host.to_owned() };
            let url = Url::parse(&format!("{scheme}://{host}")).ok().filter(|_| !host.contains(['(', '#']));
            let url = url.ok_or_else(|| malformed("a host or port that cannot be read"))?;
            Ok((
                url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
                url.port().unwrap_or(default_port),
            ))
        });
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let pairs = [("user", user), ("password", password)]
            .into_iter()
            .chain(query.split('&').filter_map(|pair| pair.split_once('=')));
        Ok(Self {
            hosts: hosts.collect::<Result<_>>()?,
            database: Some(decoded(database)).filter(|name| !name.is_empty()),
            parameters: pairs.map(|(name, value)| (decoded(name), decoded(value))).collect(),
        })
    }
}
