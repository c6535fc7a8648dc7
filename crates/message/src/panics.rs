//! Panics in code that is not subspan's own: a plugin's, or a decoder's on a damaged file.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// From now on a panic that will be [`caught`] prints nothing, and its words say where it happened. Every other panic
/// still reaches the process's earlier hook.
pub fn quieten() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location().filter(|_| IS_CATCHING.get()) {
            Some(place) => PLACE.set(format!(" (at {place})")),
            None => earlier(info),
        }));
    });
}

/// What `call` gives on this thread, or else the words of its panic.
pub fn caught<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_CATCHING.set(was_catching);
    outcome.map_err(|payload| {
        // An interruption unwinds too, and is no panic.
        crate::interrupt::checkpoint();
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        format!("{}{}", text.unwrap_or("no message"), PLACE.take())
    })
}
