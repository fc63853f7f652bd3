//! The databases that ladle reads and writes. `database` is the contract, and each other folder is one driver of it.

mod connectorx;
pub mod database;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod mysql;
pub mod postgres;
pub mod sqlite;

impl database::Database {
    /// `parameters` are JDBC properties, `user` and `password` among them, which win over the URL's.
    pub fn parse(url: &str, parameters: &[(String, String)]) -> ladle_core::Result<Self> {
        match database::split_scheme(url).0.as_str() {
            "mysql" | "mariadb" => mysql::connect(url, parameters),
            "postgresql" | "postgres" => postgres::connect(url, parameters),
            "sqlite" => sqlite::connect(url, parameters),
            _ => Err(database::unsupported_url(url)),
        }
    }
}
