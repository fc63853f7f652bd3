//! The parts that all databases' URLs have.

use ladle_core::{Error, Result};
use percent_encoding::percent_decode_str;
use url::Url;

pub struct Address {
    pub hosts: Vec<(String, u16)>,
    pub database: Option<String>,
    /// The login, as `user` and `password`, and then the parameters after the `?`. A bare name has an empty value.
    pub parameters: Vec<(String, String)>,
}

/// The URL's scheme in lower case, without `jdbc:`, and what follows it.
pub fn split_scheme(url: &str) -> (String, &str) {
    let (scheme, rest) = url.trim().trim_start_matches("jdbc:").split_once(':').unwrap_or_default();
    (scheme.to_ascii_lowercase(), rest)
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn names_password(text: &str) -> bool {
    let text = decoded(text).to_ascii_lowercase().replace(' ', "");
    ["password=", "passwd=", "pwd="].iter().any(|word| text.contains(word))
}

/// Whether a parameter's value holds further parameters. A password may hold anything, and some values are lists.
fn runs_on((name, value): (&str, &str)) -> bool {
    let name = name.to_ascii_lowercase();
    let is_list = ["sessionvariables", "options", "initsql"].iter().any(|list| name.ends_with(list));
    let marks: &[char] = if name.ends_with("user") { &[';', '?', ',', ' '] } else { &[';', '?'] };
    let has_more = !is_list && value.split_once(marks).is_some_and(|(_, rest)| rest.contains('='));
    !name.contains("password") && (has_more || names_password(value))
}

impl Address {
    /// `text` is what follows the `//`. No error repeats it, since it may hold a password.
    pub fn parse(text: &str, scheme: &str, default_port: u16) -> Result<Self> {
        let form = format!("write it as jdbc:{scheme}://host[:port]/database[?name=value&...]");
        let malformed = |what: &str| Error::usage(format!("the connection URL has {what}; {form}"));
        let (location, query) = text.split_once('?').unwrap_or((text, ""));
        let (login, location) = location.rsplit_once('@').unwrap_or(("", location));
        let (hosts, database) = location.split_once('/').unwrap_or((location, ""));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let pairs = query.split('&').filter_map(|pair| match pair.split_once('=') {
            None if ["", "user", "password"].contains(&pair) => None,
            pair_with_value => pair_with_value.or(Some((pair, ""))),
        });
        // Hosts, databases and users are shown, by ladle or by the server, so no password may slip into one.
        if database.contains(';') || hosts.contains(';') || pairs.clone().any(runs_on) {
            return Err(malformed("parameters after a semicolon, or with no & between them"));
        } else if database.contains('=') || user.contains('=') || [login, database].into_iter().any(names_password) {
            return Err(malformed("parameters with no question mark before them"));
        } else if user.contains('/') || pairs.clone().any(|(name, _)| name.contains('@')) {
            return Err(malformed("a login that is not user:password, with each / ? and @ in those percent-encoded"));
        }
        let is_plain = |host: &str| host.chars().all(|own| own.is_alphanumeric() || "-._:[]%".contains(own));
        let hosts = hosts.split(',').map(|host| {
            let host =
                if host.is_empty() || host.starts_with(':') { format!("localhost{host}") } else { host.to_owned() };
            let url =
                Url::parse(&format!("{scheme}://{host}")).ok().filter(|_| is_plain(&host) && !names_password(&host));
            let url = url.ok_or_else(|| malformed("a host or port that cannot be read"))?;
            Ok((
                url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
                url.port().unwrap_or(default_port),
            ))
        });
        let pairs = [("user", user), ("password", password)].into_iter().chain(pairs);
        Ok(Self {
            hosts: hosts.collect::<Result<_>>()?,
            database: Some(decoded(database)).filter(|name| !name.is_empty()),
            parameters: pairs.map(|(name, value)| (decoded(name), decoded(value))).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_stays_one_or_the_url_is_refused_without_it() {
        let starts = ["h", "h:1", "h/d", "h:1/d", "u@h/d", "h/d?user=u", "h/d?sslmode=require", "h/d?options=-c a=b"];
        let marks = [";", "?", "&", " ", ",", "/", ":", "#", "%3B", "%26", "&amp;"];
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..5000 {
            let [start, mark, name, value] = [&starts[..], &marks, &["password", "PWD"], &["hunter2", "a@hunter2"]]
                .map(|choices| *random.choice(choices).unwrap());
            let text = format!("{start}{mark}{name}={value}");
            let shown = match Address::parse(&text, "mysql", 1) {
                Ok(Address { hosts, database, mut parameters }) => {
                    parameters.retain(|(own, _)| !own.ends_with(name));
                    format!("{hosts:?} {database:?} {parameters:?}")
                }
                Err(error) => error.to_string(),
            };
            assert!(!shown.contains("hunter2"), "{text}: {shown}");
        }
    }
}
