//! The settings of a transaction. None is made for the session, which a pooler would lend to others between two.

use super::options::Options;
use super::sql::literal;

/// Text that the server writes must be exact, and the same on every server.
const EXACT: [&str; 5] = [
    "extra_float_digits = 3",
    "DateStyle = 'ISO'",
    "IntervalStyle = postgres",
    "bytea_output = hex",
    "client_encoding = 'UTF8'",
];

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Questions of ladle's own.
    Ask,
    /// Rows, in the snapshot of this name or in a new one.
    Read(Option<&'a str>),
    Load,
    /// A statement of the user's, to which the site's limits apply.
    Eval,
}

/// The statements that start a transaction on a server of this major version.
pub fn begin(purpose: Purpose<'_>, options: &Options, version: u32) -> String {
    const READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
    let mut statements = vec![match purpose {
        Purpose::Ask => "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY".into(),
        Purpose::Read(None) => READ.into(),
        Purpose::Read(Some(name)) => format!("{READ}; SET TRANSACTION SNAPSHOT {}", literal(name)),
        _ if is_read_only(options) => "BEGIN READ ONLY".into(),
        _ => "BEGIN".into(),
    }];
    // A transfer is one long transaction, and a snapshot's keeper idles in it. The user's own switches come later.
    let is_transfer = !matches!(purpose, Purpose::Eval);
    let lifted = [
        ("idle_in_transaction_session_timeout = 0", true),
        ("statement_timeout = 0", is_transfer),
        ("transaction_timeout = 0", is_transfer && version >= 17),
        // With this the server fails where it would hide rows.
        ("row_security = off", matches!(purpose, Purpose::Read(_))),
    ];
    statements.extend(lifted.iter().filter(|(_, applies)| *applies).map(|(setting, _)| format!("SET LOCAL {setting}")));
    statements.push(chosen(options, true));
    statements.join("; ")
}

/// What the user has set, and what ladle needs, for the transaction or else for the session.
pub fn chosen(options: &Options, is_local: bool) -> String {
    // A pooler drops the switches of a login, so those that can be set later are set again.
    let again = switches(&options.switches).into_iter().map(|(name, value)| {
        let (name, value) = (literal(&name), literal(&value));
        format!(
            "SELECT set_config({name}, {value}, {is_local}) WHERE {name} = 'role' OR strpos({name}, '.') > 0 OR EXISTS \
             (SELECT FROM pg_settings WHERE lower(name) = {name} AND context IN ('user', 'superuser'))"
        )
    });
    let read_only = (options.is_read_only && !is_local).then_some("default_transaction_read_only = on");
    let scope = if is_local { "LOCAL" } else { "SESSION" };
    let exact = EXACT.into_iter().chain(read_only).map(|setting| format!("SET {scope} {setting}"));
    let path = options
        .search_path
        .iter()
        .map(|path| format!("SELECT set_config('search_path', {}, {is_local})", literal(path)));
    again.chain(exact).chain(path).collect::<Vec<_>>().join("; ")
}

fn is_read_only(options: &Options) -> bool {
    options.is_read_only || is_on(options, "default_transaction_read_only")
}

/// Whether the user's switches turn this setting on.
pub fn is_on(options: &Options, setting: &str) -> bool {
    let value = switches(&options.switches).into_iter().rfind(|(name, _)| name == setting);
    value.is_some_and(|(_, value)| ["on", "true", "yes", "1"].contains(&value.to_ascii_lowercase().as_str()))
}

/// The names and values in `-c a=1 -cb=2 --c-d=3`, where a backslash keeps a space in a word.
fn switches(text: &str) -> Vec<(String, String)> {
    let (mut words, mut word, mut characters) = (Vec::new(), String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    let pairs = words
        .iter()
        .filter_map(|word| word.strip_prefix("--").or(word.strip_prefix("-c")).unwrap_or(word).split_once('='));
    pairs.map(|(name, value)| (name.to_ascii_lowercase().replace('-', "_"), value.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_escaped_value_comes_back_in_each_form() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let value: String =
                (0..random.usize(..8)).map(|_| random.choice(['é', ' ', '\\', '=', '-']).unwrap()).collect();
            let escaped = value.replace('\\', r"\\").replace(' ', r"\ ");
            let found = switches(&format!(" -c A_b={escaped}  -ca_b={escaped} --a-b={escaped}"));
            assert_eq!(found, vec![("a_b".to_owned(), value); 3]);
        }
    }
}
