//! Telling SQL whose answer may change from one run of it to the next.

/// Whether the SQL may ask for the time or for a random number, and so may answer otherwise in each of its pieces.
/// Words in strings count too.
pub fn is_volatile(sql: &str) -> bool {
    const WORDS: [&str; 11] = [
        "now",
        "today",
        "yesterday",
        "rand",
        "random",
        "uuid",
        "sysdate",
        "curdate",
        "curtime",
        "localtime",
        "localtimestamp",
    ];
    sql.to_lowercase().split(|own: char| !own.is_alphanumeric() && own != '_').any(|word| {
        WORDS.contains(&word)
            || ["current_date", "current_time", "utc_", "unix_timestamp", "clock_t", "statement_t", "transaction_t"]
                .iter()
                .any(|start| word.starts_with(start))
    })
}
