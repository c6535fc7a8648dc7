//! Parquet files. A row group is decoded one column at a time into a spool, since a decoder for every
//! column at once would hold a page and a dictionary for each.

use std::collections::HashSet;
use std::io::BufReader;

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::Opened;
use crate::array::Array;
use crate::blob::{Blob, BlobReader, SPOOL_MEMORY, Spool};
use crate::error::{listed, quoted};
use crate::guard::guarded;
use crate::source::Source;
use crate::split::TextTest;
use crate::table::{Block, Body, Layout, Selection, narrowed};
use crate::{Choice, Error, ReadOptions, Result};

const TIMES: &str = "dates or times";

impl Length for Blob {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for Blob {
    type T = BufReader<BlobReader>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(1024, self.reader_at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if length as u64 > self.size().saturating_sub(start) {
            return Err(ParquetError::EOF("it ends early".into()));
        }
        let mut bytes = vec![0; length];
        self.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}

pub(super) fn has_footer(blob: &Blob) -> bool {
    let mut end = [0; 4];
    blob.read_exact_at(&mut end, blob.size().saturating_sub(4)).is_ok() && &end == b"PAR1"
}

pub(super) fn open(source: &Source, options: &ReadOptions, notices: &mut Vec<String>) -> Result<Opened> {
    let file = source.name.clone();
    let reader = SerializedFileReader::new(source.blob.clone()).map_err(|cause| refuse(&file, cause))?;
    let metadata = reader.metadata().file_metadata();
    let schema = metadata.schema_descr().columns();
    let name = |leaf: usize| match schema[leaf].path().parts() {
        [list, ..] if schema[leaf].max_rep_level() > 0 => list.trim().to_owned(),
        parts => parts.join(".").trim().to_owned(),
    };
    let pandas = metadata.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
    let pandas: serde_json::Value =
        pandas.and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok()).unwrap_or_default();
    let index = pandas["index_columns"].as_array().map_or(&[][..], Vec::as_slice);
    let in_index = |leaf| index.iter().any(|column| *column == name(leaf)) || name(leaf).starts_with("__index_level_");
    let by_position = options.row_names == Choice::Yes && schema.len() > 1 && !(0..schema.len()).any(in_index);
    let (row_names, leaves): (Vec<usize>, Vec<usize>) = (0..schema.len())
        .partition(|&leaf| if by_position { leaf == 0 } else { options.row_names != Choice::No && in_index(leaf) });
    if options.row_names == Choice::Auto && !row_names.is_empty() {
        let index = listed(row_names.iter().map(|&leaf| quoted(&name(leaf))));
        notices.push(format!("{file}: left out pandas' index {index} as row names; --row-names no keeps it"));
    }
    // pandas stores periods and durations as plain integers.
    let is_time = |column: &&serde_json::Value| {
        column["numpy_type"].as_str().is_some_and(|kind| kind.starts_with("period") || kind.starts_with("timedelta"))
    };
    let described = pandas["columns"].as_array().into_iter().flatten();
    let times: HashSet<&str> = described.filter(is_time).filter_map(|column| column["field_name"].as_str()).collect();
    let holds = |(column, &leaf): (usize, &usize)| {
        let holds = non_numeric(&schema[leaf]).or(times.contains(schema[leaf].name()).then_some(TIMES))?;
        Some((column, holds.to_owned()))
    };
    let layout = Layout {
        file: file.clone(),
        unit: "row",
        width: leaves.len(),
        names: Some(leaves.iter().map(|&leaf| name(leaf)).collect()),
        text_columns: leaves.iter().enumerate().filter_map(holds).collect(),
        counters: Vec::new(),
    };
    Ok((layout, Box::new(ParquetBody { file, reader, leaves, next_group: 0, group: None, next_row: 0, rows_read: 0 })))
}

fn refuse(file: &str, cause: ParquetError) -> Error {
    if cause.to_string().contains("Disabled feature") || matches!(cause, ParquetError::NYI(_)) {
        return Error::Input(format!(
            "{file} uses a codec that is not supported; save it with snappy, zstd, lz4 or gzip"
        ));
    }
    Error::damaged(file, cause)
}

/// What a column holds, unless it is numbers.
fn non_numeric(column: &ColumnDescriptor) -> Option<&'static str> {
    use ConvertedType::{DATE, DECIMAL, TIME_MICROS, TIME_MILLIS, TIMESTAMP_MICROS, TIMESTAMP_MILLIS};
    match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
        _ if column.max_rep_level() > 0 => Some("lists"),
        (_, DECIMAL, _) | (_, _, Some(LogicalType::Float16)) => None,
        (Type::INT96, ..)
        | (_, DATE | TIME_MILLIS | TIME_MICROS | TIMESTAMP_MILLIS | TIMESTAMP_MICROS, _)
        | (_, _, Some(LogicalType::Time(_) | LogicalType::Timestamp(_))) => Some(TIMES),
        (Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY, ..) => Some("text"),
        _ => None,
    }
}

struct ParquetBody {
    file: String,
    reader: SerializedFileReader<Blob>,
    /// The file's leaf for each of the table's columns.
    leaves: Vec<usize>,
    next_group: usize,
    group: Option<Array>,
    /// The next row within `group`.
    next_row: usize,
    rows_read: u64,
}

impl Body for ParquetBody {
    fn next_block(&mut self, selection: &Selection, block: &mut Block) -> Result<bool> {
        let group = loop {
            match &self.group {
                Some(group) if self.next_row < group.rows => break group,
                _ if self.next_group == self.reader.num_row_groups() => return Ok(false),
                _ => {
                    self.group = None;
                    self.group = Some(guarded(&self.file, || self.decode_group(selection))?);
                    (self.next_group, self.next_row) = (self.next_group + 1, 0);
                }
            }
        };
        let count = group.block_rows(group.width).min(group.rows - self.next_row);
        block.values.resize(count * group.width, 0.0);
        group.read_rows(self.next_row, None, &mut block.values).map_err(|cause| Error::reading(&self.file, cause))?;
        block.places.clear();
        block.places.extend(self.rows_read + 1..=self.rows_read + count as u64);
        self.next_row += count;
        self.rows_read += count as u64;
        Ok(true)
    }

    fn as_stored(&self, column: usize, value: f64) -> f64 {
        let column = &self.reader.metadata().file_metadata().schema_descr().columns()[self.leaves[column]];
        match (column.physical_type(), column.logical_type_ref()) {
            (Type::FLOAT, _) => narrowed(value, 4),
            (_, Some(LogicalType::Float16)) => narrowed(value, 2),
            _ => value,
        }
    }
}

impl ParquetBody {
    fn decode_group(&self, selection: &Selection) -> Result<Array> {
        let file = &self.file;
        let group = self.reader.get_row_group(self.next_group).map_err(|cause| refuse(file, cause))?;
        let rows = usize::try_from(group.metadata().num_rows()).map_err(|cause| Error::damaged(file, cause))?;
        let mut spool = Spool::new(SPOOL_MEMORY);
        for &column in &selection.columns {
            let leaf = self.leaves[column];
            let reader = group.get_column_reader(leaf).map_err(|cause| refuse(file, cause))?;
            let test = selection.text_test.as_ref().filter(|(tested, _)| *tested == column).map(|(_, test)| test);
            let descriptor = group.metadata().column(leaf).column_descr();
            ColumnCopy { file, descriptor, rows, spool: &mut spool }.run(reader, test)?;
        }
        Ok(Array { column_major: true, ..Array::spooled(spool.finish()?, rows, selection.columns.len()) })
    }
}

/// Appends one column of a row group to a spool.
struct ColumnCopy<'a> {
    file: &'a str,
    descriptor: &'a ColumnDescriptor,
    rows: usize,
    spool: &'a mut Spool,
}

impl ColumnCopy<'_> {
    fn run(self, reader: ColumnReader, test: Option<&TextTest>) -> Result<()> {
        let kind = self.descriptor.converted_type();
        let unsigned = matches!(kind, ConvertedType::UINT_32 | ConvertedType::UINT_64);
        let scale = if kind == ConvertedType::DECIMAL { self.descriptor.type_scale() } else { 0 };
        let is_half = matches!(self.descriptor.logical_type_ref(), Some(LogicalType::Float16));
        match (reader, test) {
            (ColumnReader::ByteArrayColumnReader(reader), Some(test)) if self.descriptor.max_rep_level() == 0 => {
                self.copy(reader, |text| test.apply(text.data().trim_ascii()))
            }
            (ColumnReader::Int96ColumnReader(_), _) | (_, Some(_)) => {
                let (file, name) = (self.file, quoted(self.descriptor.name()));
                let message = format!("{file}: --split cannot compare column {name}; use a column of numbers or text");
                Err(Error::in_option("split", message))
            }
            (ColumnReader::BoolColumnReader(reader), _) => self.copy(reader, |&value| f64::from(value)),
            (ColumnReader::FloatColumnReader(reader), _) => self.copy(reader, |&value| f64::from(value)),
            (ColumnReader::DoubleColumnReader(reader), _) => self.copy(reader, |&value| value),
            (ColumnReader::Int32ColumnReader(reader), _) if unsigned => {
                self.copy(reader, |&bits| f64::from(bits as u32))
            }
            (ColumnReader::Int64ColumnReader(reader), _) if unsigned => self.copy(reader, |&bits| bits as u64 as f64),
            (ColumnReader::Int32ColumnReader(reader), _) => self.copy(reader, |&value| decimal(value.into(), scale)),
            (ColumnReader::Int64ColumnReader(reader), _) => self.copy(reader, |&value| decimal(value.into(), scale)),
            (ColumnReader::FixedLenByteArrayColumnReader(reader), _) if is_half => self.copy(reader, |value| {
                value.data().try_into().map_or(f64::NAN, |bytes| half::f16::from_le_bytes(bytes).into())
            }),
            (ColumnReader::FixedLenByteArrayColumnReader(reader), _) => {
                self.copy(reader, |value| packed_decimal(value.data(), scale))
            }
            (ColumnReader::ByteArrayColumnReader(reader), _) => {
                self.copy(reader, |value| packed_decimal(value.data(), scale))
            }
        }
    }

    fn copy<T: DataType>(self, mut reader: ColumnReaderImpl<T>, convert: impl Fn(&T::T) -> f64) -> Result<()> {
        let present = self.descriptor.max_def_level();
        let (mut levels, mut values, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        let mut left = self.rows;
        while left > 0 {
            levels.clear();
            values.clear();
            let (rows, ..) = reader
                .read_records(left.min(8192), Some(&mut levels), None, &mut values)
                .map_err(|cause| refuse(self.file, cause))?;
            if rows == 0 {
                return Err(Error::damaged(self.file, "a column ends early"));
            }
            let mut values = values.iter().map(&convert);
            let is_present = |row| present == 0 || levels.get(row) == Some(&present);
            numbers.clear();
            numbers.extend((0..rows).map(|row| if is_present(row) { values.next() } else { None }.unwrap_or(f64::NAN)));
            self.spool.write_values(&numbers)?;
            left -= rows;
        }
        Ok(())
    }
}

/// digits × 10^−scale, rounded once, as the same number in a text file would be.
fn decimal(digits: i128, scale: i32) -> f64 {
    if scale == 0 { digits as f64 } else { format!("{digits}e{}", -i64::from(scale)).parse().unwrap_or(f64::NAN) }
}

/// A decimal whose digits are a big-endian two's complement integer.
fn packed_decimal(bytes: &[u8], scale: i32) -> f64 {
    let sign = if bytes.first().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
    match bytes.iter().try_fold(sign, |digits: i128, &byte| digits.checked_mul(256)?.checked_add(byte.into())) {
        Some(digits) => decimal(digits, scale),
        None => bytes.iter().fold(sign as f64, |digits, &byte| digits * 256.0 + f64::from(byte)) / 10f64.powi(scale),
    }
}
