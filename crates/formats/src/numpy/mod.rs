//! NumPy's files.

mod archive;
mod npy;
mod npz;

pub use archive::{ArchiveReader, ArchiveWriter};
pub(crate) use npy::{MAGIC, open as open_npy};
pub(crate) use npz::open as open_npz;
