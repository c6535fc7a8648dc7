//! A value that is computed on first use.

use std::sync::OnceLock;

use subspan_message::interrupt::checkpoint;

/// Computes a value, or its error, once. Other threads that want it meanwhile wait.
#[derive(Debug)]
pub struct Lazy<T, E = crate::Error>(OnceLock<Result<T, E>>);

impl<T, E> Default for Lazy<T, E> {
    fn default() -> Self {
        Lazy(OnceLock::new())
    }
}

impl<T, E: Clone> Lazy<T, E> {
    pub(crate) fn ready(value: T) -> Self {
        Lazy(OnceLock::from(Ok(value)))
    }

    /// The value, if it has been computed.
    pub(crate) fn known(&self) -> Option<&T> {
        self.0.get()?.as_ref().ok()
    }

    /// The value, from `compute` if this is the first call. A failure of interrupted work is not kept.
    pub fn get(&self, compute: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        self.0.get_or_init(|| compute().inspect_err(|_| checkpoint())).as_ref().map_err(E::clone)
    }
}

#[test]
fn an_interrupted_value_is_computed_again() {
    let (lazy, interrupt) = (Lazy::<u8, ()>::default(), subspan_message::interrupt::Interrupt::default());
    interrupt.request();
    assert!(interrupt.govern(|| lazy.get(|| Err(()))).is_err());
    assert_eq!(lazy.get(|| Ok(7)), Ok(&7));
}
