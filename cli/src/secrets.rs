//! Keeping passwords out of saved jobs.

use ladle_core::{Error, Result};
use ladle_jobs::spec::passwords::{has_login, has_login_as_user, has_secret_parameter, is_secret, without_passwords};

const PROMPT: &str = "--prompt-password";

/// Fails for a database URL that ladle cannot parse, since a password in it could not be found and removed.
fn require_readable_url(flag: &str, value: &str) -> Result<()> {
    let url = match flag {
        "--connect" => Some(value),
        "--source" | "--D" => value.split_once('=').map(|(_, url)| url).filter(|url| url.trim().starts_with("jdbc:")),
        _ => None,
    };
    let url = url.map(|url| url.rsplit_once('#').filter(|_| flag == "--source").map_or(url, |(url, _)| url));
    url.map_or(Ok(()), |url| ladle_jobs::check_database_url(url).map_err(|error| error.context(flag)))
}

/// Removes passwords from a job's arguments. As in Sqoop, a job that was given one asks for it when it runs.
pub fn leave_out(job: &str, arguments: Vec<String>) -> Result<Vec<String>> {
    let (mut kept, mut asks) = (Vec::new(), false);
    for word in arguments {
        let (flag, value) = word.split_once('=').unwrap_or((&word, ""));
        let (url, has_password) = without_passwords(value);
        match flag {
            "--password" => asks = true,
            // ladle uses neither flag, and both may hold a password.
            "--hs2-password" | "--hs2-url" => {}
            "--D"
                if is_secret(value.split('=').next().unwrap_or_default())
                    || require_readable_url(flag, value).is_err() =>
            {
                log::warn!(
                    "The job {job} does not keep the property {}; set it in sqoop-site.xml.",
                    value.split('=').next().unwrap_or_default()
                );
            }
            "--connect" | "--source" | "--D" => {
                if has_login_as_user(&url) {
                    return Err(Error::usage(format!(
                        "the user in {flag} has a colon, so a password may follow, which no job keeps; \
                         use --username and --password-file"
                    )));
                } else if has_secret_parameter(&url) || (flag != "--connect" && has_password) {
                    return Err(Error::usage(format!(
                        "{flag} holds a password, which no job keeps; use --password-file or --connection-param-file"
                    )));
                } else if url != value && !has_password && flag == "--connect" {
                    log::warn!(
                        "The job {job} does not keep the passwords in its URL; give them by --connection-param-file."
                    );
                }
                require_readable_url(flag, value)?;
                asks |= has_password;
                kept.push(if flag == "--connect" || is_secret(value) { format!("{flag}={url}") } else { word.clone() });
            }
            _ if has_login(value) => {
                return Err(Error::usage(format!(
                    "{flag} holds a password, which no job keeps; set it in core-site.xml"
                )));
            }
            _ => kept.push(word),
        }
    }
    if asks
        && !kept
            .iter()
            .any(|word| word == PROMPT || word.starts_with("--password-file=") || word.starts_with("--password-alias="))
    {
        log::warn!(
            "The job {job} keeps no password, and will ask for it. For a job that runs unattended, use --password-file."
        );
        kept.push(PROMPT.into());
    }
    Ok(kept)
}

/// Fails if the words after `--` may hold a password. They are mysqldump's options or a schema's name, and such a name
/// is allowed even if it looks like a secret.
pub fn leave_out_of_extras(extras: &[String]) -> Result<Vec<String>> {
    let names_schema = |at: usize| {
        !extras[at].starts_with('-')
            && extras[..at].last().is_some_and(|flag| matches!(flag.as_str(), "--schema" | "-schema"))
    };
    if extras.iter().enumerate().any(|(at, word)| word.starts_with("-p") || (is_secret(word) && !names_schema(at))) {
        return Err(Error::usage("the words after -- hold a password, which no job keeps; use --password-file"));
    }
    Ok(extras.to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_schema_after_the_dashes_may_look_like_a_secret() {
        let is_kept = |words: [&str; 2]| leave_out_of_extras(&words.map(String::from)).is_ok();
        assert!(is_kept(["--schema", "passports"]));
        assert!(!is_kept(["--init-command", "SET @password='hunter2'"]));
        assert!(!is_kept(["--schema", "--password=hunter2"]));
    }

    #[test]
    fn no_way_of_giving_a_password_is_kept() {
        for word in [
            "--password=hunter2",
            "--hs2-password=hunter2",
            "--D=fs.azure.account.key.x=hunter2",
            "--D=javax.net.ssl.keyStorePass=hunter2",
            "--connect=jdbc:mysql://u:a?hunter2@h/d",
            "--connect=jdbc:mysql://h/d?password=a&hunter2",
            "--D=fs.s3a.secret.key=hunter2",
            "--D=ladle.connect=mysql://u:hunter2@h/d",
            "--connect=jdbc:mysql://u:hunter2@h/d",
            "--connect=jdbc:mysql://u:a@hunter2@h/d?x=1",
            "--connect=jdbc:mysql://h/d?user=u&amp;PassWord=hunter2&x=1",
            "--connect=jdbc:mysql://h/d?trustCertificateKeyStorePassword=hunter2",
            "--connect=jdbc:mysql://h/d;password=hunter2",
            "--connect=jdbc:mysql://(host=h,password=hunter2)/d",
            "--connect=jdbc:oracle:thin:u/hunter2@h",
            "--connect=jdbc:mysql://h/d?user=u;password=hunter2",
            "--connect=jdbc:mysql://u:hunter2=a?b@h/d",
            "--connect=jdbc:mysql://h/d?user=u:hunter2",
            "--source=t=jdbc:oracle:thin:u/hunter2@h#t",
            "--D=ladle.connect=jdbc:oracle:thin:u/hunter2@h",
            "--hs2-url=jdbc:hive2://h/d;password=hunter2",
            "--target-dir=s3a://key:a/hunter2@bucket/d",
            "--source=t=jdbc:mysql://h/d?password=hunter2#t",
        ] {
            let outcome =
                leave_out("j", vec![word.into()]).map_or_else(|error| error.to_string(), |kept| kept.concat());
            assert!(!outcome.contains("hunter2"), "{word}");
        }
        assert_eq!(
            leave_out("j", vec!["--connect=mysql://u:p@h/d?a=1&password=p".into()]).unwrap(),
            ["--connect=mysql://u@h/d?a=1", PROMPT]
        );
    }
}
