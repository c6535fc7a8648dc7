//! What differs between subspan's own executable and the command line inside an interpreter.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;
use subspan_engine::Registry;
use subspan_runner::Program;

use super::error::bad_input;

/// A program, such as an interpreter, inside which the command line runs.
pub trait Interpreter: Send + Sync {
    /// Adds the kinds that these files define. Returns the identity of all the code that then decides the numbers.
    fn load(&self, plugins: &[PathBuf], registry: &mut Registry) -> subspan_message::Result<Program>;

    /// The words that start the same command line from any folder, the first of which is a path.
    fn command(&self) -> Vec<OsString>;

    /// The checkout or the git URL that it was installed from, and the revision, as far as those are known.
    fn origin(&self) -> Option<(String, Option<String>)>;
}

/// How the command line was started.
pub struct Launch {
    /// The program's name, and then its arguments.
    pub arguments: Vec<OsString>,
    /// The interpreter that hosts the command line, or `None` in a native executable.
    pub interpreter: Option<Box<dyn Interpreter>>,
}

static LAUNCH: OnceLock<Launch> = OnceLock::new();

/// The program's identity inside an interpreter, and the plugin files that it loaded.
static PROGRAM: OnceLock<(Program, Vec<PathBuf>)> = OnceLock::new();

/// The command line takes over its process, so there is only one launch.
pub fn begin(launch: Launch) {
    LAUNCH.get_or_init(|| launch);
}

pub fn arguments() -> &'static [OsString] {
    LAUNCH.get().map_or(&[], |launch| &launch.arguments)
}

pub fn interpreter() -> Option<&'static dyn Interpreter> {
    LAUNCH.get()?.interpreter.as_deref()
}

/// The linked projections and generators, and those that the `plugins` files define.
pub fn registry(plugins: &[PathBuf]) -> Result<Registry> {
    let mut registry = crate::built_in::registry()?;
    match interpreter() {
        Some(interpreter) => {
            let program = interpreter.load(plugins, &mut registry)?;
            PROGRAM.get_or_init(|| (program, plugins.to_vec()));
        }
        None if plugins.is_empty() => {}
        None => {
            return Err(bad_input(
                "--plugin needs the subspan command that comes with the Python package, and this one was built by cargo; \
                 run `pip install .` in subspan's checkout, and then start the same command with `python -m subspan`",
            ));
        }
    }
    Ok(registry)
}

/// This program's identity, which saved work must match to be resumed.
pub fn program() -> Program {
    PROGRAM.get().map_or_else(|| Program::this_executable(env!("CARGO_PKG_VERSION")), |(program, _)| program.clone())
}

/// The words that start this program from any folder.
pub fn command() -> Result<Vec<OsString>> {
    Ok(match interpreter() {
        Some(interpreter) => interpreter.command(),
        None => vec![std::env::current_exe()?.into()],
    })
}

/// The files that `--plugin` named.
pub fn plugins() -> &'static [PathBuf] {
    PROGRAM.get().map_or(&[], |(_, plugins)| plugins)
}
