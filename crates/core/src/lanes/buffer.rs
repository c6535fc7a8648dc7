//! Aligned storage that each thread recycles. Asking the allocator took a third of a small study's time.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};

/// The bytes of a cache line, and of the widest vector.
const ALIGNMENT: usize = 64;

/// More spare buffers than this are freed.
const MOST_SPARE: usize = 256;

thread_local! {
    static SPARE: RefCell<Vec<Vec<f64>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
pub(super) struct Buffer {
    storage: Vec<f64>,
    used: Range<usize>,
}

impl Buffer {
    /// A buffer of `len` numbers, which hold whatever its last user left.
    fn recycled(len: usize) -> Buffer {
        let slack = ALIGNMENT / size_of::<f64>();
        let mut storage = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        if storage.len() < len + slack {
            storage.resize(len + slack, 0.0);
        }
        let start = storage.as_ptr().align_offset(ALIGNMENT).min(slack);
        Buffer { storage, used: start..start + len }
    }

    pub fn zeros(len: usize) -> Buffer {
        let mut buffer = Buffer::recycled(len);
        buffer.fill(0.0);
        buffer
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Buffer {
        let mut buffer = Buffer::recycled(self.len());
        buffer.copy_from_slice(self);
        buffer
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // A thread that is ending has no store left, and the buffer is simply freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST_SPARE {
                spare.push(std::mem::take(&mut self.storage));
            }
        });
    }
}

impl Deref for Buffer {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.storage[self.used.clone()]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.used.clone()]
    }
}
