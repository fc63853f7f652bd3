//! Decrypting the JCEKS files that `hadoop credential create` writes.

use std::io::Read;

use bytes::Buf;
use jaded::{Content, Parser, Value};
use openssl::hash::{MessageDigest, hash};
use openssl::symm::{Cipher, decrypt};

const MAGIC: &[u8] = b"\xce\xce\xce\xce\0\0\0\x02";
const SECRET_KEY: u32 = 3;
/// Java's own limit.
const MOST_ITERATIONS: u32 = 5_000_000;

/// The secret with this alias, if the store has it. An error completes the sentence "the credential store ...".
pub fn find(store: &[u8], alias: &str, password: &str) -> Result<Option<String>, &'static str> {
    let (signed, digest) =
        store.split_last_chunk::<20>().filter(|_| store.starts_with(MAGIC)).ok_or("is not a JCEKS file")?;
    let wide: Vec<u8> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    if openssl::sha::sha1(&[&wide, &b"Mighty Aphrodite"[..], signed].concat()) != *digest {
        return Err("is damaged, or has another password than HADOOP_CREDSTORE_PASSWORD gives");
    }
    let mut entries = signed.get(MAGIC.len() + 4..).unwrap_or_default();
    while !entries.is_empty() {
        let (name, sealed) = read_entry(&mut entries).ok_or("holds something other than passwords")?;
        if name == alias.as_bytes() {
            return unseal(&sealed, password).map(Some).ok_or("has an entry that cannot be decrypted");
        }
    }
    Ok(None)
}

fn read_entry<'a>(entries: &mut &'a [u8]) -> Option<(&'a [u8], Content)> {
    entries.try_get_u32().ok().filter(|kind| *kind == SECRET_KEY)?;
    let length = entries.try_get_u16().ok()?;
    let name = entries.split_off(..length.into())?;
    let _created = entries.try_get_u64().ok()?;
    Some((name, read_object(entries)?))
}

fn read_object(input: impl Read) -> Option<Content> {
    Parser::new(input).ok()?.read().ok()
}

fn bytes_field(object: &Content, name: &str) -> Option<Vec<u8>> {
    object.value().and_then(Value::object_data)?.get_field_as(name).ok()
}

/// Decrypts an entry as Java's PBEWithMD5AndTripleDES does.
fn unseal(sealed: &Content, password: &str) -> Option<String> {
    let parameters = bytes_field(sealed, "encodedParams")?;
    // The parameters are a DER sequence of the salt and the number of iterations.
    let (salt, count) = parameters.get(4..)?.split_first_chunk::<8>()?;
    let iterations =
        count.get(2..)?.iter().try_fold(0u32, |count, byte| Some(count.checked_mul(256)? + u32::from(*byte)));
    let (iterations, mut derived) = (iterations.filter(|count| *count <= MOST_ITERATIONS)?, Vec::new());
    for half in salt.chunks(4) {
        let round = |state: Vec<u8>, _| {
            Some(hash(MessageDigest::md5(), &[&state, password.as_bytes()].concat()).ok()?.to_vec())
        };
        derived.extend((0..iterations).try_fold(half.to_vec(), round)?);
    }
    let (key, start) = derived.split_at_checked(24)?;
    let plain = decrypt(Cipher::des_ede3_cbc(), key, Some(start), &bytes_field(sealed, "encryptedContent")?).ok()?;
    String::from_utf8(bytes_field(&read_object(&plain[..])?, "key")?).ok()
}
