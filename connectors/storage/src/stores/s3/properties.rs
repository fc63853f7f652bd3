//! Hadoop's `fs.s3a.*` settings, as a client for one bucket.

use std::time::Duration;

use ladle_core::{Error, Result};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ClientConfigKey, RetryConfig};

use crate::configuration::Configuration;

/// It is long because the server copies up to 5 GB in one request.
const REQUEST_TIMEOUT: &str = "15m";

/// Looks a property up in credential stores. The caller supplies it, since those may lie on any storage.
pub type FindSecret = fn(&str, &Configuration) -> Result<Option<String>>;

pub struct BucketProperties<'a> {
    pub bucket: &'a str,
    pub configuration: &'a Configuration,
    pub find_secret: FindSecret,
}

impl BucketProperties<'_> {
    /// The two names of a property. The one for this bucket comes first, and wins.
    fn keys(&self, name: &str) -> [String; 2] {
        [format!("fs.s3a.bucket.{}.{name}", self.bucket), format!("fs.s3a.{name}")]
    }

    fn plain(&self, key: &str) -> Option<String> {
        self.configuration.get(key).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn get(&self, name: &str) -> Option<String> {
        self.keys(name).iter().find_map(|key| self.plain(key))
    }

    fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    fn secret(&self, name: &str) -> Result<Option<String>> {
        let find = |key: &String| (self.find_secret)(key, self.configuration).map(|stored| stored.or(self.plain(key)));
        self.keys(name).iter().find_map(|key| find(key).transpose()).transpose()
    }

    /// Reads a number, which may end in K, M or G as in Hadoop.
    pub fn size(&self, name: &str, default: u64) -> Result<u64> {
        let Some(text) = self.get(name).map(|text| text.to_ascii_lowercase()) else { return Ok(default) };
        let suffixed = (1..).zip(['k', 'm', 'g']).find_map(|(power, unit)| Some((text.strip_suffix(unit)?, power)));
        let (digits, power) = suffixed.unwrap_or((&text, 0));
        let bytes = digits.parse::<u64>().ok().and_then(|count| count.checked_mul(1 << (10 * power)));
        bytes.ok_or_else(|| Error::usage(format!("fs.s3a.{name} must be a size, such as 64M")))
    }

    /// What the settings leave open comes from AWS's environment variables, and then from the machine's role.
    pub fn client(&self) -> Result<AmazonS3> {
        let retry = RetryConfig {
            max_retries: self.size("retry.limit", 7)? as usize,
            retry_timeout: Duration::from_secs(1800),
            ..RetryConfig::default()
        };
        let key = |name: &str| name.parse().map_err(Error::internal);
        let options = [self.address(), self.login()?, self.encryption()?].concat();
        let mut builder = AmazonS3Builder::new();
        // A session token in the environment belongs to the keys there, so it is left out if the properties give keys.
        let has_keys = options.iter().any(|(name, _)| *name == "aws_access_key_id");
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?.to_lowercase(), value.into_string().ok()?)));
        for (name, value) in
            variables.filter(|(name, _)| name.starts_with("aws_") && !(has_keys && name.ends_with("token")))
        {
            if let Ok(key) = name.parse() {
                builder = builder.with_config(key, value);
            }
        }
        for (name, value) in options {
            builder = builder.with_config(key(name)?, value);
        }
        let builder = builder.with_bucket_name(self.bucket).with_retry(retry).with_allow_http(true);
        let builder = builder.with_config(key(ClientConfigKey::Timeout.as_ref())?, REQUEST_TIMEOUT);
        let without_certificates =
            builder.clone().with_config(key(ClientConfigKey::NoSystemCertificates.as_ref())?, "true");
        let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
            .iter()
            .find_map(|key| builder.get_config_value(key));
        let cause = match builder.build() {
            Ok(client) => return Ok(client),
            Err(cause) => cause,
        };
        // The library builds no client on a machine without CA certificates, even for plain HTTP.
        match without_certificates.build() {
            Ok(client) if endpoint.is_some_and(|url| url.starts_with("http://")) => Ok(client),
            Ok(_) => Err(Error::usage(
                "S3 needs CA certificates for HTTPS, and this machine has none; install them, or set SSL_CERT_FILE",
            )
            .with_cause(cause)),
            // No cause is kept, since its `Debug` form could show an encryption key.
            Err(cause) => Err(Error::usage(format!("the fs.s3a settings are not valid: {cause}"))),
        }
    }

    fn address(&self) -> Vec<(&'static str, String)> {
        let (endpoint, by_path) =
            (self.get("endpoint"), self.is("path.style.access", "true") || self.bucket.contains('.'));
        let in_name = endpoint.as_ref().and_then(|endpoint| {
            let last =
                endpoint.split_once(".amazonaws.com")?.0.split('.').rfind(|part| part.matches('-').count() >= 2)?;
            Some(last.rsplit('/').next()?.trim_start_matches("s3-").to_owned())
        });
        let mut options = Vec::from_iter(self.get("endpoint.region").or(in_name).map(|region| ("aws_region", region)));
        // The library makes AWS's own address from the region.
        if let Some(endpoint) = endpoint.filter(|endpoint| endpoint != "s3.amazonaws.com") {
            let default = if self.is("connection.ssl.enabled", "false") { "http" } else { "https" };
            let (scheme, host) =
                endpoint.trim_end_matches('/').split_once("://").unwrap_or((default, endpoint.trim_end_matches('/')));
            let by_name = !by_path && !host.starts_with(|first: char| first.is_ascii_digit() || first == '[');
            let bucket = if by_name { format!("{}.", self.bucket) } else { String::new() };
            options.push(("aws_endpoint_url_s3", format!("{scheme}://{bucket}{host}")));
            options.push(("aws_virtual_hosted_style_request", by_name.to_string()));
        }
        let proxy = |host| format!("http://{host}:{}", self.get("proxy.port").unwrap_or("80".into()));
        options.extend(self.get("proxy.host").map(|host| ("proxy_url", proxy(host))));
        options.extend(self.get("requester.pays.enabled").map(|pays| ("aws_request_payer", pays)));
        options
    }

    fn login(&self) -> Result<Vec<(&'static str, String)>> {
        if let Some(name) =
            ["assumed.role.arn", "acl.default", "proxy.username"].iter().find(|name| self.get(name).is_some())
        {
            return Err(Error::usage(format!(
                "fs.s3a.{name} is set, which ladle does not support; set that property to an empty value"
            )));
        }
        match (self.secret("access.key")?, self.secret("secret.key")?) {
            (Some(access), Some(secret)) => {
                let token = self.secret("session.token")?.map(|token| ("aws_session_token", token));
                Ok([("aws_access_key_id", access), ("aws_secret_access_key", secret)]
                    .into_iter()
                    .chain(token)
                    .collect())
            }
            (None, None) => {
                let is_anonymous = self
                    .get("aws.credentials.provider")
                    .is_some_and(|classes| classes.split(',').all(|class| class.contains("Anonymous")));
                Ok(vec![("aws_skip_signature", is_anonymous.to_string())])
            }
            _ => Err(Error::usage("fs.s3a.access.key and fs.s3a.secret.key must be set together")),
        }
    }

    fn encryption(&self) -> Result<Vec<(&'static str, String)>> {
        let Some(method) = self.get("encryption.algorithm").or(self.get("server-side-encryption-algorithm")) else {
            return Ok(Vec::new());
        };
        let (kind, key_name) = match method.to_ascii_uppercase().as_str() {
            "AES256" | "SSE-S3" => ("AES256", None),
            "SSE-KMS" => ("aws:kms", Some("aws_sse_kms_key_id")),
            "DSSE-KMS" => ("aws:kms:dsse", Some("aws_sse_kms_key_id")),
            "SSE-C" => ("sse-c", Some("aws_sse_customer_key_base64")),
            _ => return Err(Error::usage("fs.s3a.encryption.algorithm must be AES256, SSE-KMS, DSSE-KMS or SSE-C")),
        };
        let key = self.secret("encryption.key")?.or(self.secret("server-side-encryption.key")?);
        Ok([("aws_server_side_encryption", kind.to_owned())].into_iter().chain(key_name.zip(key)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoints_are_read_as_hadoop_reads_them() {
        let address = |pairs: &[(&str, &str)]| {
            let mut configuration = Configuration::default();
            pairs.iter().for_each(|(name, value)| configuration.set(&format!("fs.s3a.{name}"), value));
            let options =
                BucketProperties { bucket: "b", configuration: &configuration, find_secret: |_, _| Ok(None) }.address();
            options.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            address(&[("endpoint", "s3.eu-west-1.amazonaws.com")]),
            "eu-west-1 https://b.s3.eu-west-1.amazonaws.com true"
        );
        assert_eq!(address(&[("endpoint", "s3.amazonaws.com"), ("endpoint.region", "eu-west-2")]), "eu-west-2");
        assert_eq!(
            address(&[
                ("endpoint", "other"),
                ("bucket.b.endpoint", "10.0.0.1:9000/"),
                ("connection.ssl.enabled", "false")
            ]),
            "http://10.0.0.1:9000 false"
        );
        assert_eq!(address(&[("endpoint", "https://store"), ("path.style.access", "true")]), "https://store false");
    }
}
