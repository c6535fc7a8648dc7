//! Turns a decoder's panic on a damaged file into an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use subspan_message::Result;
use subspan_message::interrupt::checkpoint;

use crate::failure::damaged;

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `decode`, which reads `file` through another crate, on this thread.
pub(crate) fn guarded<T>(file: &str, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    // The hook would print the panic before it is caught. Every other panic still reaches it.
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !GUARDED.get() {
                earlier(info);
            }
        }));
    });
    let outer = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    GUARDED.set(outer);
    // An interruption unwinds too, and is no damage.
    checkpoint();
    outcome.unwrap_or_else(|_| Err(damaged(file, "its contents are inconsistent")))
}
