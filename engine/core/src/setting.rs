//! How a message names one of a job's settings.

use std::fmt;
use std::sync::OnceLock;

/// A setting, named by its field or value in a job's spec. It displays as that name in backquotes, unless the program
/// has chosen another wording.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Setting(pub &'static str);

static WORDING: OnceLock<fn(Setting) -> String> = OnceLock::new();

impl Setting {
    /// Chooses how errors and log lines name settings, so that a program can use the names that its users know. As with
    /// the logger, the choice holds for the whole process, and only the first call has an effect.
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
