//! The system's Kerberos library. It is loaded when it is first needed, so that other sites need not have it.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::io;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

use super::identity::{Identity, login_advice};

const LIBRARY_NAME: &str = "libgssapi_krb5.so.2";
/// The object ids of the Kerberos mechanism (1.2.840.113554.1.2.2) and of its principal names.
const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
/// Mutual authentication, ordered messages, confidentiality and integrity.
const FLAGS: u32 = 2 | 8 | 16 | 32;
const CONTINUE_NEEDED: u32 = 1;
const INITIATE: c_int = 1;

// SAFETY: the library runs nothing on loading but its own set-up.
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(LIBRARY_NAME) }.ok());

type Handle = *mut c_void;

#[repr(C)]
struct Buffer(usize, *const u8);

#[repr(C)]
struct Oid(u32, *const u8);

#[repr(C)]
struct CredentialStore(u32, *const [*const c_char; 2]);

fn buffer(bytes: &[u8]) -> Buffer {
    Buffer(bytes.len(), bytes.as_ptr())
}

fn oid(bytes: &'static [u8]) -> Oid {
    Oid(bytes.len() as u32, bytes.as_ptr())
}

/// Calls a function of RFC 2744 with the arguments after its first, and gives its major and minor status.
macro_rules! call {
    ($name:literal, $($value:expr => $kind:ty),*) => {{
        let mut minor = 0;
        // SAFETY: the types are those of the function's prototype, and each pointer outlives the call.
        let function = LIBRARY.as_ref().and_then(|library| unsafe {
            library.get::<unsafe extern "C" fn(*mut u32, $($kind),*) -> u32>($name).ok()
        });
        let major = function.map(|function| unsafe { function(&mut minor, $($value),*) });
        major.map(|major| (major, minor)).ok_or_else(|| io::Error::other(format!("Kerberos needs MIT's {LIBRARY_NAME}")))
    }};
}

/// Copies and frees a buffer that the library filled.
fn take(mut filled: Buffer) -> Vec<u8> {
    // SAFETY: a buffer that is not empty points to that many bytes, until it is released.
    let bytes =
        if filled.0 == 0 { Vec::new() } else { unsafe { std::slice::from_raw_parts(filled.1, filled.0) }.to_vec() };
    let _ = call!("gss_release_buffer", &mut filled => *mut Buffer);
    bytes
}

fn check((major, minor): (u32, u32)) -> io::Result<u32> {
    if major <= CONTINUE_NEEDED {
        return Ok(major);
    }
    let (mut text, (status, kind)) = (Buffer(0, null()), if minor == 0 { (major, 1) } else { (minor, 2) });
    call!("gss_display_status", status => u32, kind => c_int, null() => *const Oid, &mut 0 => *mut u32, &mut text => *mut Buffer)?;
    let text = String::from_utf8_lossy(&take(text)).into_owned();
    Err(io::Error::new(io::ErrorKind::PermissionDenied, format!("Kerberos: {text}; {}", login_advice())))
}

/// Our side of one connection.
pub struct Context {
    context: Handle,
    credentials: Handle,
    server: Handle,
}

// SAFETY: the handles are owned, are tied to no thread, and are used only through `&mut`.
unsafe impl Send for Context {}

fn import_name(principal: &str, name: &mut Handle) -> io::Result<u32> {
    let text = buffer(principal.as_bytes());
    check(call!("gss_import_name", &text => *const Buffer, &oid(PRINCIPAL_NAME) => *const Oid, name => *mut Handle)?)
}

impl Context {
    pub fn new(server: &str, identity: &Identity) -> io::Result<Self> {
        let mut own = Self { context: null_mut(), credentials: null_mut(), server: null_mut() };
        import_name(server, &mut own.server)?;
        if let Some((principal, file)) = &identity.keytab {
            // A cache in memory leaves the user's own alone. The library fills and renews it from the keytab.
            let (file, cache) = (CString::new(file.as_str())?, CString::new(format!("MEMORY:ladle-{principal}"))?);
            let pairs = [[c"client_keytab".as_ptr(), file.as_ptr()], [c"ccache".as_ptr(), cache.as_ptr()]];
            let mut name = null_mut();
            import_name(principal, &mut name)?;
            let status = call!(
                "gss_acquire_cred_from", name => Handle, u32::MAX => u32, null_mut() => Handle, INITIATE => c_int,
                &CredentialStore(2, pairs.as_ptr()) => *const CredentialStore, &mut own.credentials => *mut Handle,
                null_mut() => Handle, null_mut() => Handle
            );
            let outcome = status.and_then(check);
            call!("gss_release_name", &mut name => *mut Handle).and(outcome)?;
        }
        Ok(own)
    }

    /// Answers the server's last token. Returns the token to send, and whether the context is now established.
    pub fn step(&mut self, token: &[u8]) -> io::Result<(Vec<u8>, bool)> {
        let mut output = Buffer(0, null());
        let status = call!(
            "gss_init_sec_context", self.credentials => Handle, &mut self.context => *mut Handle, self.server => Handle,
            &oid(KERBEROS) => *const Oid, FLAGS => u32, 0 => u32, null_mut() => Handle, &buffer(token) => *const Buffer,
            null_mut() => Handle, &mut output => *mut Buffer, null_mut() => Handle, null_mut() => Handle
        );
        let (major, output) = (status.and_then(check), take(output));
        Ok((output, major? != CONTINUE_NEEDED))
    }

    pub fn wrap(&mut self, bytes: &[u8], encrypts: bool) -> io::Result<Vec<u8>> {
        let mut output = Buffer(0, null());
        check(call!(
            "gss_wrap", self.context => Handle, encrypts.into() => c_int, 0 => u32, &buffer(bytes) => *const Buffer,
            null_mut() => Handle, &mut output => *mut Buffer
        )?)?;
        Ok(take(output))
    }

    pub fn unwrap(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut output = Buffer(0, null());
        let status = call!(
            "gss_unwrap", self.context => Handle, &buffer(bytes) => *const Buffer, &mut output => *mut Buffer,
            null_mut() => Handle, null_mut() => Handle
        );
        let (major, output) = (status.and_then(check), take(output));
        major.map(|_| output)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = call!("gss_delete_sec_context", &mut self.context => *mut Handle, null_mut() => Handle);
        let _ = call!("gss_release_cred", &mut self.credentials => *mut Handle);
        let _ = call!("gss_release_name", &mut self.server => *mut Handle);
    }
}
