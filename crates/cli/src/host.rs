//! What the Python binding needs of this crate. It is internal, and may change.

pub use crate::app::{Interpreter, Launch};
pub use crate::built_in::{USUAL, registry};

impl Launch {
    /// Runs the command, and returns its exit status. It takes over the process, as [`main`](crate::main) does.
    pub fn run(self) -> u8 {
        crate::app::main(self)
    }
}
