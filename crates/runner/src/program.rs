//! Which program did some work.

use std::fs::File;
use std::io;
use std::sync::{Arc, OnceLock};

/// A front's identity. Saved work is resumed only by the program that began it, since another may compute otherwise.
#[derive(Clone)]
pub struct Program {
    version: String,
    find_hash: Arc<dyn Fn() -> io::Result<String> + Send + Sync>,
    hash: Arc<OnceLock<String>>,
}

impl Program {
    /// `hash` must cover all code that decides the numbers, plugins included. A short run never calls it.
    pub fn new(version: &str, hash: impl Fn() -> io::Result<String> + Send + Sync + 'static) -> Program {
        Program { version: version.into(), find_hash: Arc::new(hash), hash: Arc::default() }
    }

    /// The running executable, which holds all of its plugins.
    pub fn this_executable(version: &str) -> Program {
        Program::new(version, || {
            // On Linux this is the program that is running, even if it has been rebuilt since it started.
            let program = File::open("/proc/self/exe").or_else(|_| File::open(std::env::current_exe()?))?;
            Ok(blake3::Hasher::new().update_reader(program)?.finalize().to_string())
        })
    }

    pub(crate) fn version(&self) -> &str {
        &self.version
    }

    pub(crate) fn hash(&self) -> io::Result<&str> {
        if let Some(hash) = self.hash.get() {
            return Ok(hash);
        }
        let hash = (self.find_hash)()?;
        Ok(self.hash.get_or_init(|| hash))
    }
}
