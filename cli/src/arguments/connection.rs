//! The flags that every database tool has.

use clap::Args;

use super::java::JavaOnly;

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// jdbc:mysql://host[:port]/database, jdbc:mariadb://..., jdbc:postgresql://... or jdbc:sqlite:file
    #[arg(long, value_name = "URL", required = true)]
    pub connect: Vec<String>,
    /// Without it, the login is anonymous
    #[arg(long, value_name = "USER")]
    pub username: Option<String>,
    /// Visible to other users of this machine; prefer --password-file
    #[arg(long)]
    pub password: Option<String>,
    /// Ask for the password, or read it from standard input
    #[arg(short = 'P', long)]
    pub prompt_password: bool,
    /// A file that holds the password, on the default file system or at a file:// path
    #[arg(long, value_name = "PATH", conflicts_with_all = ["password", "prompt_password"])]
    pub password_file: Option<String>,
    /// The password's name in a store of hadoop.security.credential.provider.path
    #[arg(long, value_name = "ALIAS", conflicts_with_all = ["password", "prompt_password", "password_file"])]
    pub password_alias: Option<String>,
    /// A Java properties file of connection parameters
    #[arg(long, value_name = "FILE")]
    pub connection_param_file: Option<String>,
    /// Read in parallel with no snapshot, and see uncommitted changes
    #[arg(long)]
    pub relaxed_isolation: bool,
    /// Also log the statements that are sent
    #[arg(long)]
    pub verbose: bool,
    #[command(flatten)]
    _java_only: JavaOnly,
}
