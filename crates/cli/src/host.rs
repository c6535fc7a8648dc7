//! What the Python binding needs of this crate. It is internal, and may change.

use std::ffi::OsString;
use std::path::PathBuf;

use subspan_engine::Registry;
use subspan_message::Result;
use subspan_runner::Program;

pub use crate::built_in::{USUAL, registry};

/// A program, such as an interpreter, inside which the command line runs.
pub trait Interpreter: Send + Sync {
    /// Adds the kinds that these files define. Returns the identity of all the code that then decides the numbers.
    fn load(&self, plugins: &[PathBuf], registry: &mut Registry) -> Result<Program>;

    /// The words that start the same command line from any folder, the first of which is a path.
    fn command(&self) -> Vec<OsString>;

    /// The checkout or the git URL that it was installed from, and the revision, as far as those are known.
    fn origin(&self) -> Option<(String, Option<String>)>;
}

/// How the command line was started.
pub struct Launch {
    /// The program's name, and then its arguments.
    pub arguments: Vec<OsString>,
    /// `None` for an executable of its own.
    pub interpreter: Option<Box<dyn Interpreter>>,
}

impl Launch {
    /// Runs the command, and returns its exit status. It takes over the process, as [`main`](crate::main) does.
    pub fn run(self) -> u8 {
        crate::app::main(self)
    }
}
