//! Detects SQL whose result may change each time that it runs.

/// Whether the SQL may use the current time or a random number, so that the splits of one query could disagree. It errs
/// on the safe side: words inside string literals count too.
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
