//! S3, through `object_store`. A directory is only a prefix that some key has, and nothing can be renamed.

mod lease;
mod properties;
mod upload;

use std::any::Any;
use std::io::{self, Write};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use ladle_core::io::{Input, Output};
use ladle_core::{Error, Result};
use lease::{HeldLeases, Lease};
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use properties::{BucketProperties, FindSecret};
use tokio::runtime::{Builder, Runtime};
use upload::Upload;

use crate::configuration::Configuration;
use crate::contract::{Entry, ObjectCopy, ObjectStorage, Storage, found};
use crate::names::{COMMIT, HIDDEN_FOLDER, STATE};

const REQUESTS_AT_ONCE: usize = 16;
const LARGE_COPIES_AT_ONCE: usize = 4;
/// S3's limit for one request.
const KEYS_PER_DELETE: usize = 1000;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().enable_all().build().expect("threads can start"));

#[derive(Clone)]
pub struct Bucket {
    client: AmazonS3,
    part_bytes: usize,
    /// The largest object that the server copies. Larger ones pass through this machine.
    largest_copy: u64,
    leases: HeldLeases,
}

fn wait<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    RUNTIME.block_on(request).map_err(translate)
}

/// A prefix with no objects gives an empty listing. So a listing that fails must not have the kind `NotFound`, which
/// `object_store` gives to any 404: callers would take the directory to be absent.
fn wait_for_listing<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    wait(request).map_err(io::Error::other)
}

/// Keeps only the code and the message of the server's answer. The rest may repeat a session token, so the library's
/// error is not kept as a cause either.
fn translate(cause: object_store::Error) -> io::Error {
    let text = cause.to_string();
    let part = |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0);
    let kind = match cause {
        _ if part("Code") == Some("NoSuchBucket") => return io::Error::other("the bucket does not exist"),
        object_store::Error::NotFound { .. } => io::ErrorKind::NotFound,
        object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. } => {
            io::ErrorKind::AlreadyExists
        }
        object_store::Error::PermissionDenied { .. } => io::ErrorKind::PermissionDenied,
        _ => io::ErrorKind::Other,
    };
    let advice = match part("Code") {
        Some("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken") => {
            "; check fs.s3a.access.key and fs.s3a.secret.key"
        }
        Some("AuthorizationHeaderMalformed" | "PermanentRedirect") => "; set fs.s3a.endpoint.region",
        _ => "",
    };
    let answer =
        part("Code").map(|code| format!("S3 answers {code} ({}){advice}", part("Message").unwrap_or_default()));
    io::Error::new(kind, answer.unwrap_or_else(|| text.split('<').next().unwrap_or_default().into()))
}

fn key(path: &str) -> io::Result<Path> {
    // These characters would come back from a listing as line feeds.
    if path.contains(['\u{85}', '\u{2028}']) {
        return Err(io::Error::other("a name on S3 must not hold the line breaks U+0085 and U+2028"));
    }
    Path::parse(path).map_err(io::Error::other)
}

fn entry(object: &ObjectMeta) -> Entry {
    let name = object.location.filename().unwrap_or_default().into();
    let (modified, tag) = (object.last_modified.into(), object.e_tag.clone());
    Entry { name, is_directory: false, length: object.size, modified, tag, is_stream: false }
}

impl Bucket {
    /// `find_secret` looks a property up in the site's credential stores.
    pub fn connect(bucket: &str, configuration: &Configuration, find_secret: FindSecret) -> Result<Self> {
        let properties = BucketProperties { bucket, configuration, find_secret };
        Ok(Self {
            client: properties.client()?,
            part_bytes: properties.size("multipart.size", 8 << 20)?.clamp(5 << 20, 1 << 30) as usize,
            largest_copy: properties.size("largest.copy", 5 << 30)?,
            leases: HeldLeases::default(),
        })
    }

    /// A conditional write, which returns the new object's tag. A request that the library sent twice may be refused
    /// because its first copy succeeded, so a refusal counts as success if the object has our bytes.
    fn put_if(&self, path: &str, bytes: Bytes, mode: PutMode) -> io::Result<Option<String>> {
        match wait(self.client.put_opts(&key(path)?, bytes.clone().into(), mode.into())) {
            Err(refusal) if refusal.kind() == io::ErrorKind::AlreadyExists => {
                found(self.get(path))?.filter(|(stored, _)| *stored == bytes).map(|(_, tag)| tag).ok_or(refusal)
            }
            outcome => outcome.map(|stored| stored.e_tag),
        }
    }

    /// Whether a directory holds only the files of a first import that has not committed, and so is not there yet.
    fn is_only_staged(&self, directory: &Path, first: &ObjectMeta) -> io::Result<bool> {
        let home = format!("{directory}/{HIDDEN_FOLDER}");
        if !first.location.as_ref().strip_prefix(&home).is_some_and(|rest| rest.starts_with('/')) {
            return Ok(false);
        }
        // In this order, a commit that ends meanwhile shows either its plan or its files.
        Ok(self.list(&home)?.iter().all(|entry| entry.name != COMMIT && entry.name != STATE)
            && self.list(directory.as_ref())?.iter().all(|entry| entry.name == HIDDEN_FOLDER))
    }

    /// A small object, with its tag.
    fn get(&self, path: &str) -> io::Result<(Bytes, Option<String>)> {
        let object = wait(self.client.get(&key(path)?))?;
        let tag = object.meta.e_tag.clone();
        Ok((wait(object.bytes())?, tag))
    }
}

impl ObjectStorage for Bucket {
    fn objects_below(&self, path: &str) -> io::Result<Vec<(String, u64)>> {
        let objects = self.client.list(Some(&key(path)?));
        wait_for_listing(objects.map_ok(|object| (format!("/{}", object.location), object.size)).try_collect())
    }

    fn copy(&self, copies: &[ObjectCopy]) -> io::Result<()> {
        let (large, small): (Vec<_>, Vec<_>) = copies.iter().partition(|copy| copy.length > self.largest_copy);
        let copy = async |ObjectCopy { from, to, .. }: &ObjectCopy| {
            self.leases.check(to)?;
            self.client.copy(&key(from)?, &key(to)?).await.map_err(translate)
        };
        RUNTIME.block_on(stream::iter(small).map(Ok).try_for_each_concurrent(REQUESTS_AT_ONCE, copy))?;
        let download_and_upload = |ObjectCopy { from, to, length }: &ObjectCopy| {
            let (input, mut output) = (self.open(from)?, self.create(to)?);
            for offset in (0..*length).step_by(self.part_bytes) {
                output.write_all(&input.read_range(offset, self.part_bytes.min((length - offset) as usize))?)?;
            }
            self.leases.check(to).and_then(|()| output.close())
        };
        let task =
            |copy| download_and_upload(copy).map_err(|cause| Error::storage(cause.to_string()).with_cause(cause));
        ladle_core::in_parallel(large, LARGE_COPIES_AT_ONCE, task).map_err(io::Error::other)
    }

    fn delete(&self, paths: &[String]) -> io::Result<()> {
        paths.chunks(KEYS_PER_DELETE).try_for_each(|paths| {
            let keys =
                paths.iter().map(|path| self.leases.check(path).and(key(path))).collect::<io::Result<Vec<_>>>()?;
            wait(self.client.delete_stream(stream::iter(keys).map(Ok).boxed()).try_collect::<Vec<_>>()).map(drop)
        })
    }
}

impl Storage for Bucket {
    /// A directory is as old as its first object.
    fn status(&self, path: &str) -> io::Result<Entry> {
        let own = key(path)?;
        let object = match wait(self.client.head(&own)) {
            Ok(object) if object.size > 0 => return Ok(entry(&object)),
            other => other,
        };
        // The answer to HEAD has no body, so it is the listing that says why access is refused.
        match wait_for_listing(self.client.list(Some(&own)).try_next())? {
            Some(first) if self.is_only_staged(&own, &first)? => Err(io::ErrorKind::NotFound.into()),
            Some(first) => Ok(Entry {
                name: own.filename().unwrap_or_default().into(),
                is_directory: true,
                length: 0,
                ..entry(&first)
            }),
            None => object.map(|object| entry(&object)),
        }
    }

    /// S3 keeps no time for a directory, so each is given the present one.
    fn list(&self, path: &str) -> io::Result<Vec<Entry>> {
        let (own, modified) = (key(path)?, SystemTime::now());
        let listing = wait_for_listing(self.client.list_with_delimiter(Some(&own)))?;
        let directory = |prefix: &Path| Entry {
            name: prefix.filename().unwrap_or_default().into(),
            is_directory: true,
            length: 0,
            modified,
            tag: None,
            is_stream: false,
        };
        // Other tools leave an empty object that stands for the directory itself.
        let files = listing
            .objects
            .iter()
            .filter(|object| object.location != own && !object.location.as_ref().ends_with("_$folder$"));
        Ok(files.map(entry).chain(listing.common_prefixes.iter().map(directory)).collect())
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn Input>> {
        Ok(Arc::new(ObjectInput { client: self.client.clone(), object: wait(self.client.head(&key(path)?))? }))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Output>> {
        Ok(Box::new(Upload::new(self.client.clone(), key(path)?, self.part_bytes)))
    }

    fn make_directory(&self, _: &str, _: bool) -> io::Result<()> {
        Ok(())
    }

    /// Copies one file and then deletes it, so it is not atomic. A small file never overwrites another, and commits
    /// rely on that.
    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        const SMALL_BYTES: u64 = 1 << 20;
        self.leases.check(to)?;
        match self.open(from)?.length() {
            ..SMALL_BYTES => self.put_if(to, self.get(from)?.0, PutMode::Create).map(drop)?,
            length => self.copy(&[ObjectCopy { from: from.into(), to: to.into(), length }])?,
        }
        self.delete(&[from.into()])
    }

    fn remove_directory(&self, path: &str, with_contents: bool) -> io::Result<()> {
        let objects = if with_contents { self.objects_below(path)? } else { Vec::new() };
        self.delete(&objects.into_iter().map(|(path, _)| path).collect::<Vec<_>>())
    }

    fn sync_directory(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn exclude_others(&self, directory: &str) -> io::Result<Option<Box<dyn Any>>> {
        Ok(Some(Box::new(Lease::acquire(self, directory)?)))
    }

    fn as_bucket(&self) -> Option<&dyn ObjectStorage> {
        Some(self)
    }
}

struct ObjectInput {
    client: AmazonS3,
    object: ObjectMeta,
}

impl Input for ObjectInput {
    fn length(&self) -> u64 {
        self.object.size
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let range = Some((offset..offset + length as u64).into());
        let options = GetOptions { range, if_match: self.object.e_tag.clone(), ..GetOptions::default() };
        wait(async { self.client.get_opts(&self.object.location, options).await?.bytes().await }).map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::AlreadyExists => io::Error::other("it was replaced while it was being read"),
                _ => cause,
            }
        })
    }
}
