//! Bytes in memory or in a file, which many threads can read at once.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use crate::{Error, Result};

/// The most that a spool keeps in memory. A run holds two large ones: the training and the test rows.
pub(crate) const SPOOL_MEMORY: usize = 4 << 20;

enum Storage {
    Memory(Vec<u8>),
    File(File),
}

/// Bytes that are read by position. Clones share them.
#[derive(Clone)]
pub(crate) struct Blob {
    storage: Arc<Storage>,
    size: u64,
}

impl Blob {
    pub fn of_file(file: File, size: u64) -> Self {
        Self { storage: Arc::new(Storage::File(file)), size }
    }

    /// Copies all of `reader`, which holds the file `name`, to a spool.
    pub fn copy_of(mut reader: impl Read, name: &str) -> Result<Self> {
        let mut spool = Spool::new(SPOOL_MEMORY);
        let mut buffer = vec![0; 1 << 16];
        loop {
            match reader.read(&mut buffer) {
                Ok(0) => return spool.finish(),
                Ok(count) => spool.write(&buffer[..count])?,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::reading(name, cause)),
            }
        }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn reader_at(&self, position: u64) -> BlobReader {
        BlobReader { blob: self.clone(), position }
    }

    pub fn read_exact_at(&self, mut buffer: &mut [u8], mut position: u64) -> io::Result<()> {
        while !buffer.is_empty() {
            match self.read_at(buffer, position) {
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

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        match &*self.storage {
            _ if position >= self.size => Ok(0),
            Storage::Memory(bytes) => (&bytes[position as usize..]).read(buffer),
            #[cfg(unix)]
            Storage::File(file) => std::os::unix::fs::FileExt::read_at(file, buffer, position),
            #[cfg(windows)]
            Storage::File(file) => std::os::windows::fs::FileExt::seek_read(file, buffer, position),
        }
    }
}

/// A position of its own in a [`Blob`].
pub(crate) struct BlobReader {
    blob: Blob,
    position: u64,
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.blob.read_at(buffer, self.position)?;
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
pub(crate) struct Spool {
    memory: Vec<u8>,
    memory_limit: usize,
    file: Option<BufWriter<File>>,
    size: u64,
}

impl Spool {
    pub fn new(memory_limit: usize) -> Self {
        Self { memory: Vec::new(), memory_limit, file: None, size: 0 }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        if self.file.is_none() && self.size > self.memory_limit as u64 {
            let mut file = tempfile::tempfile().map_err(Error::spooling)?;
            file.write_all(&std::mem::take(&mut self.memory)).map_err(Error::spooling)?;
            self.file = Some(BufWriter::with_capacity(1 << 18, file));
        }
        match &mut self.file {
            Some(file) => file.write_all(bytes).map_err(Error::spooling)?,
            None => self.memory.extend_from_slice(bytes),
        }
        Ok(())
    }

    pub fn write_values(&mut self, values: &[f64]) -> Result<()> {
        self.write(bytemuck::cast_slice(values))
    }

    pub fn finish(self) -> Result<Blob> {
        let storage = match self.file {
            Some(file) => Storage::File(file.into_inner().map_err(|cause| Error::spooling(cause.into_error()))?),
            None => Storage::Memory(self.memory),
        };
        Ok(Blob { storage: Arc::new(storage), size: self.size })
    }
}
