//! The parts of a spec that may hold a password. They do not show it, and refuse to be serialized with it.

pub mod passwords;

use std::fmt;
use std::ops::Deref;

use serde::ser::Error;
use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, PartialEq, Eq, Deserialize)]
pub struct Secret(pub String);

/// A URL, or a path on the default file system.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Url(String);

const REFUSAL: &str = "the spec holds a password; keep that in a file or a credential store";

impl Url {
    pub fn has_password(&self) -> bool {
        // A path's commas and parentheses are no parameters.
        let has_scheme = self.0.split_once(':').is_some_and(|(scheme, _)| !scheme.contains('/'));
        let is_database = has_scheme && (self.0.trim().starts_with("jdbc:") || self.0.contains(['?', ';', '@', '(']));
        passwords::has_login(&self.0)
            || (is_database && (passwords::without_passwords(&self.0).1 || passwords::has_secret_parameter(&self.0)))
    }
}

impl<T: Into<String>> From<T> for Url {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl Deref for Url {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_password() { f.write_str("<a URL with a password>") } else { self.0.fmt(f) }
    }
}

impl Serialize for Url {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.has_password() { Err(S::Error::custom(REFUSAL)) } else { self.0.serialize(serializer) }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<a password>")
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(S::Error::custom(REFUSAL))
    }
}
