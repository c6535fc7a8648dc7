//! Which program did some work.

use std::fs::File;
use std::io;
use std::sync::{Arc, LazyLock};

/// A program's version and hash. Only the program that began some saved work resumes it, since another build may give
/// other numbers.
#[derive(Clone)]
pub struct Program {
    pub(crate) version: String,
    hash: Arc<LazyLock<io::Result<String>, Hashing>>,
}

type Hashing = Box<dyn FnOnce() -> io::Result<String> + Send>;

impl Program {
    /// `hash` must cover all code that decides the numbers, plugins included. A short run never calls it.
    pub fn new(version: &str, hash: impl FnOnce() -> io::Result<String> + Send + 'static) -> Program {
        Program { version: version.into(), hash: Arc::new(LazyLock::new(Box::new(hash))) }
    }

    /// The running executable, which holds all of its plugins.
    pub fn this_executable(version: &str) -> Program {
        Program::new(version, || {
            // On Linux this is the program that is running, even if it has been rebuilt since it started.
            let program = File::open("/proc/self/exe").or_else(|_| File::open(std::env::current_exe()?))?;
            Ok(blake3::Hasher::new().update_reader(program)?.finalize().to_string())
        })
    }

    pub(crate) fn hash(&self) -> io::Result<&str> {
        self.hash.as_deref().map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}
