//! Settings in Hadoop's XML format: `core-site.xml` and its kin.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use ladle_core::{Error, ErrorKind, Result, ResultExt};

/// Hadoop's own limit on nested `${...}`, used for nested includes too.
const MOST_DEPTH: usize = 20;

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Properties by their names. It has no `Debug`, since sites keep secrets in it.
#[derive(Clone, Default)]
pub struct Configuration(BTreeMap<String, String>);

impl Configuration {
    /// The site's settings from `HADOOP_CONF_DIR`, else `$HADOOP_HOME/etc/hadoop`, else `/etc/hadoop/conf`.
    pub fn from_environment() -> Result<Self> {
        let named = variable("HADOOP_CONF_DIR");
        if let Some(missing) = named.as_ref().filter(|directory| !directory.is_dir()) {
            return Err(Error::usage(format!("HADOOP_CONF_DIR names {}, which is not a directory", missing.display())));
        }
        let candidates =
            [named, variable("HADOOP_HOME").map(|home| home.join("etc/hadoop")), Some("/etc/hadoop/conf".into())];
        let mut configuration = Self::default();
        if let Some(directory) = candidates.into_iter().flatten().find(|directory| directory.is_dir()) {
            for file in ["core-site.xml", "hdfs-site.xml"] {
                configuration.load_if_present(&directory.join(file))?;
            }
        }
        Ok(configuration)
    }

    /// Adds the properties of a system's own file, such as `hive-site.xml` for `hive`, where these do not set them. The
    /// file is looked for in `HIVE_CONF_DIR`, under `home` or `HIVE_HOME`, in `HADOOP_CONF_DIR` and in
    /// `/etc/hive/conf`.
    pub fn over_site_of(&self, system: &str, home: Option<&str>) -> Result<Self> {
        let own = |suffix| variable(&format!("{}_{suffix}", system.to_uppercase()));
        let home = home.map(PathBuf::from).or(own("HOME")).map(|home| home.join("conf"));
        let directories =
            [own("CONF_DIR"), home, variable("HADOOP_CONF_DIR"), Some(format!("/etc/{system}/conf").into())];
        let mut files = directories.into_iter().flatten().map(|directory| directory.join(format!("{system}-site.xml")));
        let mut site = Self::default();
        files.find(|file| file.exists()).map_or(Ok(()), |file| site.load(&file))?;
        site.0.extend(self.0.clone());
        Ok(site)
    }

    pub fn load_if_present(&mut self, file: &Path) -> Result<()> {
        if file.exists() { self.load(file) } else { Ok(()) }
    }

    /// Adds a file's properties, which override those that are set already.
    pub fn load(&mut self, file: &Path) -> Result<()> {
        self.load_nested(file, 0)
    }

    fn load_nested(&mut self, file: &Path, depth: usize) -> Result<()> {
        let doing = format!("cannot read {}", file.display());
        let text = std::fs::read_to_string(file).or_fail(ErrorKind::Usage, &doing)?;
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(&text, options).or_fail(ErrorKind::Usage, &doing)?;
        for node in document.descendants() {
            let part = |name| {
                let child = node.children().find(|child| child.has_tag_name(name));
                child.map(|child| child.text().unwrap_or_default()).or(node.attribute(name))
            };
            match (node.tag_name().name(), node.attribute("href")) {
                ("property", _) if let (Some(name), Some(value)) = (part("name"), part("value")) => {
                    self.set(
                        name.trim(),
                        value.trim_matches(|space: char| space.is_whitespace() && value.contains('\n')),
                    );
                }
                ("include", Some(_)) if depth == MOST_DEPTH => {
                    return Err(Error::usage(format!("{doing}: it includes itself")));
                }
                ("include", Some(href)) => {
                    let included = file.with_file_name("").join(href.trim_start_matches("file://"));
                    if included.exists() || !node.children().any(|child| child.is_element()) {
                        self.load_nested(&included, depth + 1)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn set(&mut self, key: &str, value: &str) {
        let current = if key == "fs.default.name" { "fs.defaultFS" } else { key };
        self.0.insert(current.to_owned(), value.to_owned());
    }

    /// The value, with `${other.key}` and `${env.NAME}` filled in.
    pub fn get(&self, key: &str) -> Option<String> {
        let mut value = self.0.get(key)?.clone();
        for _ in 0..MOST_DEPTH {
            let Some((name, _)) = value.split_once("${").and_then(|(_, rest)| rest.split_once('}')) else { break };
            let known = match name.strip_prefix("env.") {
                Some(variable) => env::var(variable).ok(),
                None => self.0.get(name).cloned(),
            };
            let Some(known) = known else { break };
            value = value.replace(&format!("${{{name}}}"), &known);
        }
        Some(value)
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    pub fn pairs(&self) -> impl Iterator<Item = (String, String)> {
        self.0.keys().filter_map(|key| Some((key.clone(), self.get(key)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_variables_and_old_names_are_followed() {
        let directory = tempfile::tempdir().unwrap();
        let site = "\u{feff}<?xml version='1.0'?>\r\n<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>\
            <xi:include href='hosts.xml'/>\
            <property><name>fs.default.name</name><value>\n  hdfs://${master}:8020\n</value></property></configuration>";
        std::fs::write(directory.path().join("site.xml"), site).unwrap();
        std::fs::write(
            directory.path().join("hosts.xml"),
            "<configuration><property name='master' value='nn'/></configuration>",
        )
        .unwrap();
        let mut configuration = Configuration::default();
        configuration.load(&directory.path().join("site.xml")).unwrap();
        assert_eq!(configuration.get("fs.defaultFS").unwrap(), "hdfs://nn:8020");
    }
}
