//! A column's pages. The parquet crate allocates whatever a page's header claims, so the claims are checked first.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::blob::{Blob, BlobReader};

/// A page may unpack to this much whatever else the file says. Writers aim at 1 MB.
const ALWAYS_ALLOWED_BYTES: u64 = 64 << 20;
/// A little above what deflate can reach.
const MAX_RATIO: u64 = 1100;

/// The pages of one column in a row group of `rows` rows.
pub(super) fn checked(blob: &Blob, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Box<dyn PageReader>> {
    let bytes = CheckedChunk { blob: blob.clone(), unpacked_size: chunk.uncompressed_size().try_into()? };
    Ok(Box::new(CheckedPages(SerializedPageReader::new(Arc::new(bytes), chunk, rows, None)?)))
}

impl Length for Blob {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for Blob {
    type T = BufReader<BlobReader>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(1024, self.reader_at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.size().saturating_sub(start) {
            return Err(ParquetError::EOF("it ends early".into()));
        }
        let mut bytes = vec![0; length];
        self.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}

struct CheckedChunk {
    blob: Blob,
    /// The size of all the chunk's pages together, as the footer gives it.
    unpacked_size: u64,
}

impl Length for CheckedChunk {
    fn len(&self) -> u64 {
        self.blob.size()
    }
}

impl ChunkReader for CheckedChunk {
    type T = CheckedHeader;

    /// The page reader calls this for headers only.
    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(CheckedHeader { reader: self.blob.get_read(start)?, chunk_size: self.unpacked_size, is_checked: false })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.blob.get_bytes(start, length)
    }
}

/// A page's header, which is checked on the first read and no sooner. Once the page reader has peeked at a header, as
/// it does within a column of lists, it opens another reader where that page's data start, and never reads from it.
struct CheckedHeader {
    reader: BufReader<BlobReader>,
    chunk_size: u64,
    is_checked: bool,
}

impl Read for CheckedHeader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.is_checked, true) {
            let sizes = claimed_sizes(self.reader.fill_buf()?);
            let (unpacked, packed) = sizes.ok_or_else(|| io::Error::other("a page's header is unreadable"))?;
            if unpacked > ALWAYS_ALLOWED_BYTES.max(self.chunk_size.min(packed * MAX_RATIO)) {
                return Err(io::Error::other(format!("a page of {packed} bytes claims to hold {unpacked}")));
            }
        }
        self.reader.read(buffer)
    }
}

/// A page's unpacked and packed sizes. The parquet crate keeps its parser of headers private, but every header starts
/// with three integers in Thrift's compact form: the page's kind, and these two.
fn claimed_sizes(mut header: &[u8]) -> Option<(u64, u64)> {
    const NEXT_FIELD_IS_I32: u8 = 0x15;
    let mut integer = || {
        let digits = header.strip_prefix(&[NEXT_FIELD_IS_I32])?;
        let length = 1 + digits.iter().take(5).position(|digit| digit & 0x80 == 0)?;
        header = &digits[length..];
        let zigzag = digits[..length].iter().rfold(0, |number, digit| number << 7 | u64::from(digit & 0x7F));
        (zigzag % 2 == 0).then_some(zigzag / 2)
    };
    integer()?;
    Some((integer()?, integer()?))
}

struct CheckedPages(SerializedPageReader<CheckedChunk>);

impl PageReader for CheckedPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.0.get_next_page()? {
            // No entry takes less than a byte, but for the two of a dictionary of booleans.
            Some(Page::DictionaryPage { buf, num_values, .. }) if num_values as usize > buf.len() + 1 => {
                Err(ParquetError::General(format!("a dictionary of {} bytes claims {num_values} entries", buf.len())))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.0.at_record_boundary()
    }
}

impl Iterator for CheckedPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
