//! Finding passwords in URLs and properties, so that they are neither stored nor sent.

/// Whether a property or parameter of this name may hold one.
pub fn is_secret(name: &str) -> bool {
    let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy().to_lowercase();
    ["pass", "secret", "pwd", "token", "account.key", "access.key", "encryption.key"]
        .iter()
        .any(|hint| name.contains(hint))
        && !name.contains("record.password")
        && !name.ends_with("password-file")
}

/// The names and values of a URL's parameters, in any of the drivers' notations.
fn parameters(url: &str) -> impl Iterator<Item = (&str, &str)> {
    url.split(['?', '&', ';', ',', '(']).skip(1).filter_map(|pair| pair.split_once('='))
}

pub fn has_secret_parameter(url: &str) -> bool {
    parameters(url).any(|(name, _)| is_secret(name))
}

/// Whether a password has run on into another parameter, which a message might show.
pub fn hides_password(name: &str, value: &str) -> bool {
    let pair = format!("{name}={value}").to_lowercase().replace(' ', "");
    !is_secret(name) && ["password=", "passwd=", "pwd="].iter().any(|word| pair.contains(word))
}

/// Whether the URL has `user=name:password`, or a name that cannot be told from that.
pub fn has_login_as_user(url: &str) -> bool {
    parameters(url).any(|(name, value)| name.eq_ignore_ascii_case("user") && value.contains(':'))
}

/// The URL without its passwords, and whether one of them was the login's.
pub fn without_passwords(url: &str) -> (String, bool) {
    // A password may hold a `?`, which then comes before the `@` and any `=`.
    let login_end = url.split('=').next().and_then(|start| start.rfind('@')).unwrap_or(0);
    let (location, query) =
        url[login_end..].find('?').map_or((url, ""), |at| (&url[..login_end + at], &url[login_end + at + 1..]));
    let login = location.split_once("//").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
    let bare =
        login.and_then(|(scheme, (login, place))| Some(format!("{scheme}//{}@{place}", login.split_once(':')?.0)));
    let (secret, kept): (Vec<&str>, Vec<&str>) =
        query.split_terminator('&').partition(|pair| pair.split_once('=').is_none_or(|(name, _)| is_secret(name)));
    let has_login = bare.is_some()
        || secret.iter().any(|pair| pair.to_lowercase().trim_start_matches("amp;").starts_with("password="));
    let separator = if kept.is_empty() { "" } else { "?" };
    (format!("{}{separator}{}", bare.as_deref().unwrap_or(location), kept.join("&")), has_login)
}

/// Whether the value is the URL of a store or a metastore, with a login in it.
pub fn has_login(value: &str) -> bool {
    let authority = value.split_once("://").filter(|(scheme, _)| scheme.chars().all(char::is_alphanumeric));
    authority.and_then(|(_, rest)| rest.split_once('@')).is_some_and(|(login, _)| {
        login.split_once(':').is_some_and(|(user, rest)| !user.contains('/') && !starts_with_port(rest))
    })
}

fn starts_with_port(text: &str) -> bool {
    text.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok())
}
