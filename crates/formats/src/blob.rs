//! Bytes in memory or in a file, which many threads can read at once.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use subspan_message::interrupt::checkpoint;
use subspan_message::{Error, Result};
use tempfile::{SpooledData, SpooledTempFile};

use crate::failure::{Changed, changed, opening, reading, spooling};

/// The most that a spool keeps in memory. A run holds two large ones: the training and the test rows.
pub const SPOOL_MEMORY: usize = 4 << 20;

/// What the file system says of a file, which any write to it changes.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    /// When the inode changed, which even a copy that keeps times cannot hide.
    touched: Option<(i64, i64)>,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let touched = {
            use std::os::unix::fs::MetadataExt;
            // Deleting a file, or renaming another over it, touches it too, but leaves its open bytes as they were.
            (metadata.nlink() > 0).then(|| (metadata.ctime(), metadata.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let touched = None;
        Self { size: metadata.len(), modified: metadata.modified().ok(), touched }
    }

    fn check(&self, file: &File) -> io::Result<()> {
        let now = Self::of(&file.metadata()?);
        let is_same = (now.size, now.modified) == (self.size, self.modified)
            && (now.touched.is_none() || now.touched == self.touched);
        if is_same { Ok(()) } else { Err(io::Error::other(Changed)) }
    }
}

/// Bytes in memory, which may be a caller's own.
pub type HeldBytes = Box<dyn AsRef<[u8]> + Send + Sync>;

enum Storage {
    Memory(HeldBytes),
    /// A temporary file, which nobody else can reach.
    Private(File),
    /// A user's file. Every read checks it, so that no two reads see different versions.
    Shared(File, Stamp),
}

/// Bytes that are read by position. Clones share them.
#[derive(Clone)]
pub struct Blob {
    storage: Arc<Storage>,
    size: u64,
}

impl Blob {
    /// Opens a file, or copies all that a pipe holds.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let refuse = |cause| opening(path, &cause);
        let metadata = path.metadata().map_err(refuse)?;
        if metadata.is_file() {
            let file = File::open(path).map_err(refuse)?;
            let stamp = Stamp::of(&file.metadata().map_err(refuse)?);
            Ok(Self::of_file(file, stamp))
        } else if is_pipe(&metadata) {
            Self::copy_of(File::open(path).map_err(refuse)?, &path.to_string_lossy())
        } else {
            let kind = if metadata.is_dir() { "it is a folder" } else { "it is a device" };
            Err(refuse(io::Error::other(kind)).remedy("name a file"))
        }
    }

    pub(crate) fn of_bytes(bytes: HeldBytes) -> Self {
        Self { size: (*bytes).as_ref().len() as u64, storage: Arc::new(Storage::Memory(bytes)) }
    }

    /// The bytes of `file`, for as long as it has this `stamp`.
    pub(crate) fn of_file(file: File, stamp: Stamp) -> Self {
        Self { storage: Arc::new(Storage::Shared(file, stamp)), size: stamp.size }
    }

    /// Copies all of `reader`, which holds the file `name`, to a spool.
    pub(crate) fn copy_of(mut reader: impl Read, name: &str) -> Result<Self> {
        let mut spool = Spool::new(SPOOL_MEMORY);
        let mut buffer = vec![0; 1 << 16];
        loop {
            checkpoint();
            match reader.read(&mut buffer) {
                Ok(0) => return spool.finish(),
                Ok(count) => spool.write(&buffer[..count])?,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(reading(name, cause)),
            }
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// The hash of the bytes, computed on every thread. On one, it would take longer than checking a file's numbers.
    pub(crate) fn hash(&self) -> io::Result<blake3::Hash> {
        const PIECE_BYTES: u64 = 2 << 20;
        let (mut hasher, mut piece) = (blake3::Hasher::new(), Vec::new());
        for start in (0..self.size).step_by(PIECE_BYTES as usize) {
            piece.resize(PIECE_BYTES.min(self.size - start) as usize, 0);
            self.read_exact_at(&mut piece, start)?;
            hasher.update_rayon(&piece);
        }
        Ok(hasher.finalize())
    }

    pub(crate) fn reader_at(&self, position: u64) -> BlobReader {
        BlobReader { blob: self.clone(), position }
    }

    pub(crate) fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.checked(self.fill_unchecked(buffer, position))
    }

    /// Passes on the outcome of some reads, unless the file has changed.
    pub(crate) fn checked<T>(&self, outcome: io::Result<T>) -> io::Result<T> {
        if let Storage::Shared(file, stamp) = &*self.storage {
            stamp.check(file)?;
        }
        outcome
    }

    /// A decoder's `error`, unless `file` has changed: decoders keep only the words of a read that failed.
    pub(crate) fn explaining(&self, error: Error, file: &str) -> Error {
        if self.checked(Ok(())).is_ok() { error } else { changed(file) }
    }

    /// Fills `buffer` without checking for a change of the file. End a run of such reads with
    /// [`checked`](Self::checked).
    pub(crate) fn fill_unchecked(&self, mut buffer: &mut [u8], mut position: u64) -> io::Result<()> {
        while !buffer.is_empty() {
            match self.read_unchecked(buffer, position) {
                Ok(0) => return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it ends early")),
                Ok(count) => {
                    buffer = &mut buffer[count..];
                    position += count as u64;
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    fn read_unchecked(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        checkpoint();
        match &*self.storage {
            _ if position >= self.size => Ok(0),
            Storage::Memory(bytes) => (&(**bytes).as_ref()[position as usize..]).read(buffer),
            Storage::Private(file) | Storage::Shared(file, _) => read_file_at(file, buffer, position),
        }
    }
}

fn read_file_at(file: &File, buffer: &mut [u8], position: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, position);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, position);
}

#[cfg(unix)]
fn is_pipe(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_pipe(_: &Metadata) -> bool {
    false
}

/// A position of its own in a [`Blob`].
pub struct BlobReader {
    blob: Blob,
    position: u64,
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.blob.checked(self.blob.read_unchecked(buffer, self.position))?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for BlobReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.blob.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "a bad offset"))?;
        Ok(self.position)
    }
}

/// Collects bytes in memory up to a limit, and beyond it in an anonymous temporary file.
pub struct Spool(BufWriter<SpooledTempFile>);

impl Spool {
    /// An empty spool, which keeps up to `memory_limit` bytes in memory.
    pub fn new(memory_limit: usize) -> Self {
        Self(BufWriter::with_capacity(1 << 18, SpooledTempFile::new(memory_limit)))
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).map_err(spooling)
    }

    /// Appends numbers.
    pub fn write_values(&mut self, values: &[f64]) -> Result<()> {
        self.write(bytemuck::cast_slice(values))
    }

    /// All that was written.
    pub fn finish(self) -> Result<Blob> {
        Ok(match self.0.into_inner().map_err(|cause| spooling(cause.into_error()))?.into_inner() {
            SpooledData::InMemory(bytes) => Blob::of_bytes(Box::new(bytes.into_inner())),
            SpooledData::OnDisk(mut file) => {
                Blob { size: file.stream_position().map_err(spooling)?, storage: Arc::new(Storage::Private(file)) }
            }
        })
    }
}

#[test]
fn pieces_give_the_hash_of_the_whole() {
    for size in [0, 1, 4 << 20, (4 << 20) + 1, (12 << 20) + 1500] {
        let bytes: Vec<u8> = (0..size).map(|place| (place % 251) as u8).collect();
        assert_eq!(Blob::copy_of(&bytes[..], "bytes").unwrap().hash().unwrap(), blake3::hash(&bytes), "{size}");
    }
}
