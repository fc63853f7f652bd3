//! How a message names one of a job's settings.

use std::fmt;
use std::sync::OnceLock;

/// A setting, by the name of its field or its value in a job's spec. It displays as that name in backquotes, unless the program has
/// chosen another wording.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Setting(pub &'static str);

static WORDING: OnceLock<fn(Setting) -> String> = OnceLock::new();

impl Setting {
    /// Has all errors and log lines name settings as the program's users know them, such as by its flags. As with the
    /// logger, a process has one wording, and the first counts.
    pub fn choose_wording(wording: fn(Setting) -> String) {
        WORDING.get_or_init(|| wording);
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match WORDING.get() {
            Some(wording) => f.write_str(&wording(*self)),
            None => write!(f, "`{}`", self.0),
        }
    }
}
