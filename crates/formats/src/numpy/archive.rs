//! Named arrays in and out of an `.npz`.

use std::io::{self, BufReader, Seek, Write};
use std::path::Path;

use npyz::{DType, NpyFile, Order, Serialize, TypeChar, WriteOptions, WriterBuilder};
use subspan_message::{Error, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipWriter};

use super::npy::{Header, read_header};
use crate::blob::Blob;
use crate::failure::{damaged, guarded, reading};
use crate::zipped::{Archive, check_names, extract, open_archive};

/// Writes named arrays that `numpy.load` opens without pickle.
pub struct ArchiveWriter<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> ArchiveWriter<W> {
    /// An empty archive.
    pub fn new(writer: W) -> Self {
        Self(ZipWriter::new(writer))
    }

    /// Writes the directory.
    pub fn finish(self) -> io::Result<W> {
        Ok(self.0.finish()?)
    }

    /// Adds an array whose `values` are in C order.
    pub fn floats(&mut self, name: &str, shape: &[usize], values: &[f64]) -> io::Result<()> {
        self.array(name, "<f8", shape, values.iter())
    }

    /// Adds one whole number.
    pub fn integer(&mut self, name: &str, value: usize) -> io::Result<()> {
        self.array(name, "<i8", &[], [value as i64].iter())
    }

    /// Adds a list of whole numbers.
    pub fn integers(&mut self, name: &str, values: &[usize]) -> io::Result<()> {
        let values: Vec<i64> = values.iter().map(|&value| value as i64).collect();
        self.array(name, "<i8", &[values.len()], values.iter())
    }

    /// Adds one string.
    pub fn text(&mut self, name: &str, value: &str) -> io::Result<()> {
        self.array(name, &format!("<U{}", value.chars().count().max(1)), &[], [value].into_iter())
    }

    /// Adds a list of strings.
    pub fn texts(&mut self, name: &str, values: &[String]) -> io::Result<()> {
        let longest = values.iter().map(|value| value.chars().count()).fold(1, usize::max);
        self.array(name, &format!("<U{longest}"), &[values.len()], values.iter().map(String::as_str))
    }

    fn array<'a, T: Serialize + ?Sized + 'a>(
        &mut self,
        name: &str,
        dtype: &str,
        shape: &[usize],
        mut values: impl Iterator<Item = &'a T>,
    ) -> io::Result<()> {
        // No clock and no host in the entry, so that the same model gives the same bytes.
        let entry = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .last_modified_time(DateTime::default())
            .system(System::Unix)
            .large_file(shape.iter().product::<usize>() >= 1 << 24);
        self.0.start_file(format!("{name}.npy"), entry)?;
        let dtype = DType::Plain(dtype.parse().map_err(io::Error::other)?);
        let shape: Vec<u64> = shape.iter().map(|&extent| extent as u64).collect();
        let mut buffer = io::BufWriter::new(&mut self.0);
        let mut writer = WriteOptions::<T>::new().dtype(dtype).shape(&shape).writer(&mut buffer).begin_nd()?;
        values.try_for_each(|value| writer.push(value))?;
        writer.finish()?;
        buffer.flush()
    }
}

/// Reads named arrays. One that is absent or of the wrong kind makes the file damaged.
pub struct ArchiveReader {
    file: String,
    archive: Archive,
}

impl ArchiveReader {
    /// Opens the archive at `path`, which messages call `file`. `None` if the file does not even start as an archive
    /// does.
    pub fn open(path: &Path, file: &str) -> Result<Option<Self>> {
        Self::of_blob(&Blob::open(path)?, file)
    }

    /// As [`open`](Self::open), for an archive in memory.
    pub fn of_bytes(bytes: Vec<u8>, file: &str) -> Result<Option<Self>> {
        Self::of_blob(&Blob::of_bytes(Box::new(bytes)), file)
    }

    fn of_blob(blob: &Blob, file: &str) -> Result<Option<Self>> {
        let mut magic = [0; 2];
        if blob.read_exact_at(&mut magic, 0).is_err() || &magic != b"PK" {
            return Ok(None);
        }
        let mut archive = open_archive(blob, file)?;
        check_names(&mut archive, blob, file)?;
        Ok(Some(Self::of(archive, file)))
    }

    pub(super) fn of(archive: Archive, file: &str) -> Self {
        Self { file: file.to_owned(), archive }
    }

    /// A list of numbers, and the size of its floats, or 8 if it holds other numbers.
    pub(super) fn list(&mut self, name: &str) -> Result<(Vec<f64>, npyz::TypeStr)> {
        let (header, blob) = self.entry(name)?;
        if header.kind.type_char() == TypeChar::Complex {
            return Err(Error::in_file(&self.file, " holds complex numbers").remedy("save real ones"));
        }
        Ok((self.numbers(name, &header, blob)?, header.kind))
    }

    /// One short string, of bytes or of characters.
    pub(super) fn word(&mut self, name: &str) -> Result<String> {
        let (header, blob) = self.entry(name)?;
        let mut bytes = vec![0; (blob.size() - header.offset).min(64) as usize];
        blob.read_exact_at(&mut bytes, header.offset).map_err(|cause| reading(&self.file, cause))?;
        Ok(bytes.into_iter().filter(|&byte| byte != 0).map(char::from).collect())
    }

    /// Whether there is such an array.
    pub fn has(&self, name: &str) -> bool {
        self.archive.index_for_name(&format!("{name}.npy")).is_some()
    }

    /// The array's extents.
    pub fn shape(&mut self, name: &str) -> Result<Vec<usize>> {
        Ok(self.entry(name)?.0.shape)
    }

    /// The values in C order, if the array has this `shape`.
    pub fn floats(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f64>> {
        let (header, blob) = self.entry(name)?;
        if header.shape != shape {
            return Err(self.damaged(name, &format!("has shape {:?}, not {shape:?}", header.shape)));
        }
        self.numbers(name, &header, blob)
    }

    /// A list of whole numbers.
    pub fn integers(&mut self, name: &str) -> Result<Vec<usize>> {
        let (header, blob) = self.entry(name)?;
        let whole = |value: f64| (value >= 0.0 && value.fract() == 0.0).then_some(value as usize);
        let values: Option<_> = self.numbers(name, &header, blob)?.into_iter().map(whole).collect();
        values.ok_or_else(|| self.damaged(name, "does not hold whole numbers"))
    }

    /// One whole number.
    pub fn integer(&mut self, name: &str) -> Result<usize> {
        let values = self.integers(name)?;
        self.only(name, values)
    }

    /// A list of strings.
    pub fn texts(&mut self, name: &str) -> Result<Vec<String>> {
        let (header, blob) = self.entry(name)?;
        if header.kind.type_char() != TypeChar::UnicodeStr {
            return Err(self.damaged(name, "does not hold text"));
        }
        if header.shape.contains(&0) {
            return Ok(Vec::new());
        }
        let array = NpyFile::with_header(header.parsed, BufReader::new(blob.reader_at(header.offset)));
        guarded(&self.file, || array.into_vec().map_err(|cause| reading(&self.file, cause)))
    }

    /// One string.
    pub fn text(&mut self, name: &str) -> Result<String> {
        let values = self.texts(name)?;
        self.only(name, values)
    }

    fn only<T>(&self, name: &str, mut values: Vec<T>) -> Result<T> {
        values.pop().filter(|_| values.is_empty()).ok_or_else(|| self.damaged(name, "is not a single value"))
    }

    fn entry(&mut self, name: &str) -> Result<(Header, Blob)> {
        if !self.has(name) {
            return Err(self.damaged(name, "is missing"));
        }
        let blob = extract(&mut self.archive, &format!("{name}.npy"), &self.file)?;
        Ok((read_header(&blob, &format!("{}:{name}", self.file))?, blob))
    }

    fn numbers(&self, name: &str, header: &Header, blob: Blob) -> Result<Vec<f64>> {
        if header.shape.contains(&0) {
            return Ok(Vec::new());
        }
        // No array of a model has more than two axes longer than 1, so each is a matrix in either order.
        let count: usize = header.shape.iter().product();
        let width = if header.parsed.order() == Order::Fortran { header.shape.last().copied().unwrap_or(1) } else { 1 };
        let array =
            header.array(blob, count / width, width).ok_or_else(|| self.damaged(name, "does not hold numbers"))?;
        let mut values = vec![0.0; count];
        array.read_rows(0, None, &mut values).map_err(|cause| reading(&self.file, cause))?;
        Ok(values)
    }

    fn damaged(&self, name: &str, problem: &str) -> Error {
        damaged(&self.file, format!("the array {name} {problem}"))
    }
}
