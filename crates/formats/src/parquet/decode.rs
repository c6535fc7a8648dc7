//! One leaf of a row group, as numbers or as a text file would spell it.
//!
//! The parquet crate converts whole columns only through Arrow, which would add at least six crates to every build.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveTime};
use parquet::basic::ConvertedType;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::schema::types::ColumnDescriptor;
use subspan_message::{Error, Result, key, quoted, text};

use super::part::{Part, refuse};
use super::schema::Holds;
use crate::cells::Cells;
use crate::compare::{CellTest, TIME_FORMS, Verdict};
use crate::failure::damaged;
use crate::time::{Moment, parse_offset};

/// The rows from which the length of a column's lists is judged, and the values after which fewer rows will do.
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_VALUES: usize = 1 << 20;

/// Gets each row's values, or `None` for a null list. Returns whether to go on.
pub(super) type Visit<'a, V = f64> = &'a mut dyn FnMut(Option<&[V]>) -> Result<bool>;

/// The length that the leaf's first lists share, if they do.
pub(super) fn list_length(part: &Part, leaf: usize) -> Result<Option<usize>> {
    if part.metadata.file_metadata().schema_descr().column(leaf).max_rep_level() > 1 {
        return Ok(None);
    }
    let (mut shortest, mut longest, mut lists) = (usize::MAX, 0, 0);
    for group in 0..part.metadata.num_row_groups() {
        let mut goes_on = true;
        Decoder { part, group, leaf }.numbers(&mut |list| {
            if let Some(list) = list {
                (shortest, longest, lists) = (shortest.min(list.len()), longest.max(list.len()), lists + 1);
                goes_on = shortest == longest && lists < SAMPLE_ROWS && lists * longest < SAMPLE_VALUES;
            }
            Ok(goes_on)
        })?;
        if !goes_on {
            break;
        }
    }
    Ok((shortest == longest && longest > 0).then_some(longest))
}

pub(super) struct Decoder<'a> {
    pub part: &'a Part,
    pub group: usize,
    pub leaf: usize,
}

impl Decoder<'_> {
    fn descriptor(&self) -> &ColumnDescriptor {
        self.part.metadata.row_group(self.group).column(self.leaf).column_descr()
    }

    fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        Error::in_file(&self.part.file, format!(", column {}: {problem}", quoted(&self.part.leaves[self.leaf].name)))
    }

    pub fn numbers(&self, visit: Visit) -> Result<()> {
        let leaf = &self.part.leaves[self.leaf];
        let kind = self.descriptor().converted_type();
        let unsigned = matches!(kind, ConvertedType::UINT_32 | ConvertedType::UINT_64);
        let scale = if kind == ConvertedType::DECIMAL { self.descriptor().type_scale() } else { 0 };
        let not_numbers = |holds| self.refuse(format!("it holds {holds}, though the other parts hold numbers"));
        if let Some(holds) = leaf.holds.other_than_numbers() {
            return Err(not_numbers(holds));
        }
        match self.part.column_reader(self.group, self.leaf)? {
            ColumnReader::BoolColumnReader(reader) => self.read(reader, |&value| Ok(value.into()), visit),
            ColumnReader::FloatColumnReader(reader) => self.read(reader, |&value| Ok(value.into()), visit),
            ColumnReader::DoubleColumnReader(reader) => self.read(reader, |&value| Ok(value), visit),
            ColumnReader::Int32ColumnReader(reader) => self.read(
                reader,
                |&bits| Ok(if unsigned { (bits as u32).into() } else { decimal(bits.into(), scale) }),
                visit,
            ),
            ColumnReader::Int64ColumnReader(reader) => self.read(
                reader,
                |&bits| Ok(if unsigned { bits as u64 as f64 } else { decimal(bits.into(), scale) }),
                visit,
            ),
            ColumnReader::FixedLenByteArrayColumnReader(reader) if leaf.float_bytes == 2 => {
                let half =
                    |bytes: &[u8]| bytes.try_into().map_or(f64::NAN, |bytes| half::f16::from_le_bytes(bytes).into());
                self.read(reader, |value| Ok(half(value.data())), visit)
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.read(reader, |value| Ok(packed_decimal(value.data(), scale)), visit)
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.read(reader, |value| Ok(packed_decimal(value.data(), scale)), visit)
            }
            ColumnReader::Int96ColumnReader(_) => Err(not_numbers("times")),
        }
    }

    /// Each row's verdict. Of words, only those in `missing` are missing, since Parquet has nulls of its own.
    pub fn verdicts(&self, test: &CellTest, missing: &[String], visit: Visit) -> Result<()> {
        let leaf = &self.part.leaves[self.leaf];
        let offset = self.offset(test)?;
        let of_count = |count: i64| match moment(leaf.holds, count, offset) {
            Some(moment) => test.of_moment(&moment),
            None => Err("a date or a time is out of range".to_owned()),
        };
        let is_time = matches!(leaf.holds, Holds::Days | Holds::TimesOfDay(_) | Holds::Timestamps(_));
        match Some(self.part.column_reader(self.group, self.leaf)?).filter(|_| !leaf.is_repeated) {
            Some(ColumnReader::ByteArrayColumnReader(reader)) if leaf.holds == Holds::Text => {
                let is_missing = |cell: &str| missing.iter().any(|spelling| spelling == cell);
                self.read(reader, |text| test.of_text(String::from_utf8_lossy(text.data()).trim(), is_missing), visit)
            }
            Some(ColumnReader::Int32ColumnReader(reader)) if is_time => {
                self.read(reader, |&count| of_count(count.into()), visit)
            }
            Some(ColumnReader::Int64ColumnReader(reader)) if is_time => {
                self.read(reader, |&count| of_count(count), visit)
            }
            Some(ColumnReader::Int96ColumnReader(reader)) => {
                self.read(reader, |time| of_count(time.to_micros()), visit)
            }
            // A part whose values are all null may have been given any type.
            Some(ColumnReader::Int32ColumnReader(reader)) if leaf.holds == Holds::Numbers => {
                self.read(reader, |_| Err("it holds numbers, though the other parts do not".to_owned()), visit)
            }
            _ => {
                let remedy = text!("give {} a column of numbers, words, dates or times", key("split"));
                Err(self.refuse("its values cannot be compared").remedy(remedy).blaming("split"))
            }
        }
    }

    /// The offset at which to read the leaf's timestamps. A zone such as Europe/Paris has no fixed one.
    fn offset(&self, test: &CellTest) -> Result<Option<FixedOffset>> {
        let Some(zone) = &self.part.leaves[self.leaf].zone else { return Ok(None) };
        let offset = parse_offset(zone).or_else(|| test.moment?.offset).ok_or_else(|| {
            let remedy = text!("give {} a time with its offset from UTC, as in 2012-01-31 07:00+01:00", key("split"));
            self.refuse(format!("its times are in the zone {}", quoted(zone))).remedy(remedy).blaming("split")
        })?;
        Ok(Some(offset))
    }

    /// A cell for each row. Of a list it takes the `item`-th.
    pub fn cells(&self, item: usize, missing: &[String]) -> Result<Cells> {
        let leaf = &self.part.leaves[self.leaf];
        let time = |count: i64| {
            let moment = moment(leaf.holds, count, None);
            let parts = moment.iter().flat_map(|moment| {
                [moment.date.map(|date| date.to_string()), moment.time.map(|time| time.to_string())]
            });
            Vec::from_iter(parts.flatten()).join(" ") + if leaf.zone.is_some() { "Z" } else { "" }
        };
        let is_time = matches!(leaf.holds, Holds::Days | Holds::TimesOfDay(_) | Holds::Timestamps(_));
        let is_whole = matches!(self.descriptor().converted_type(), ConvertedType::NONE | ConvertedType::INT_64);
        let hexadecimal = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        match Some(self.part.column_reader(self.group, self.leaf)?).filter(|_| !leaf.is_repeated) {
            Some(ColumnReader::ByteArrayColumnReader(reader)) if leaf.holds == Holds::Text => {
                self.spell(reader, |text| String::from_utf8_lossy(text.data()).into_owned(), missing)
            }
            Some(ColumnReader::FixedLenByteArrayColumnReader(reader)) if leaf.holds == Holds::Text => {
                self.spell(reader, |id| hexadecimal(id.data()), missing)
            }
            Some(ColumnReader::Int32ColumnReader(reader)) if is_time => {
                self.spell(reader, |&count| time(count.into()), missing)
            }
            Some(ColumnReader::Int64ColumnReader(reader)) if is_time => {
                self.spell(reader, |&count| time(count), missing)
            }
            Some(ColumnReader::Int96ColumnReader(reader)) => {
                self.spell(reader, |stamp| time(stamp.to_micros()), missing)
            }
            // An id may have more digits than a float holds.
            Some(ColumnReader::Int64ColumnReader(reader)) if is_whole => self.spell(reader, i64::to_string, missing),
            Some(ColumnReader::Int64ColumnReader(reader))
                if self.descriptor().converted_type() == ConvertedType::UINT_64 =>
            {
                self.spell(reader, |&bits| (bits as u64).to_string(), missing)
            }
            Some(ColumnReader::BoolColumnReader(reader)) => self.spell(reader, bool::to_string, missing),
            _ => {
                let mut cells = Cells::default();
                self.numbers(&mut |row| {
                    cells.push_number(row.and_then(|row| row.get(item)).copied().unwrap_or(f64::NAN), leaf.float_bytes);
                    Ok(true)
                })?;
                Ok(cells)
            }
        }
    }

    fn spell<T: DataType>(
        &self,
        reader: ColumnReaderImpl<T>,
        word: impl Fn(&T::T) -> String,
        missing: &[String],
    ) -> Result<Cells> {
        let mut cells = Cells::default();
        self.read_as(reader, |value| Ok(word(value)), String::new(), &mut |row| {
            cells.push_word(row.and_then(<[String]>::first).map_or("", String::as_str), missing);
            Ok(true)
        })?;
        Ok(cells)
    }

    fn read<T: DataType>(
        &self,
        reader: ColumnReaderImpl<T>,
        to: impl Fn(&T::T) -> Verdict,
        visit: Visit,
    ) -> Result<()> {
        self.read_as(reader, to, f64::NAN, visit)
    }

    /// Visits each row's converted values, with `null` for one that is missing.
    fn read_as<T: DataType, V: Clone>(
        &self,
        mut reader: ColumnReaderImpl<T>,
        convert: impl Fn(&T::T) -> Result<V, String>,
        null: V,
        visit: Visit<V>,
    ) -> Result<()> {
        let (file, descriptor) = (&self.part.file, self.descriptor());
        let (present, is_repeated) = (descriptor.max_def_level(), descriptor.max_rep_level() > 0);
        // Below this level the list itself is empty, and further below it is null.
        let has_item = descriptor.repeated_ancestor_def_level();
        let (mut levels, mut repeats, mut values, mut numbers) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut left, mut at_once) = (self.part.rows_in(self.group)?, 1);
        while left > 0 {
            levels.clear();
            repeats.clear();
            values.clear();
            numbers.clear();
            let (rows, _, count) = reader
                .read_records(left.min(at_once), Some(&mut levels), Some(&mut repeats), &mut values)
                .map_err(|cause| refuse(file, &self.part.blob, cause))?;
            if rows == 0 {
                return Err(damaged(file, "a column ends early"));
            }
            let mut values = values.iter();
            for index in 0..count {
                let value = if present == 0 || levels.get(index) == Some(&present) { values.next() } else { None };
                numbers.push(
                    value
                        .map_or(Ok(null.clone()), &convert)
                        .map_err(|problem| self.refuse(problem).remedy(TIME_FORMS))?,
                );
            }
            let mut start = 0;
            for _ in 0..rows {
                let further = repeats.iter().skip(start + 1).take_while(|&&level| level > 0).count();
                let row = match levels.get(start) {
                    Some(&level) if is_repeated && level < has_item => (level + 1 == has_item).then_some(&[][..]),
                    _ => Some(numbers.get(start..=start + further).ok_or_else(|| damaged(file, "a list ends early"))?),
                };
                if !visit(row)? {
                    return Ok(());
                }
                start += 1 + further;
            }
            (left, at_once) = (left - rows, (8192 * rows / count.max(1)).max(1));
        }
        Ok(())
    }
}

fn moment(holds: Holds, count: i64, offset: Option<FixedOffset>) -> Option<Moment> {
    let split =
        |tick: i64| (count.div_euclid(1_000_000_000 / tick), (count.rem_euclid(1_000_000_000 / tick) * tick) as u32);
    let (date, time) = match holds {
        Holds::TimesOfDay(tick) => {
            let (seconds, nanoseconds) = split(tick);
            (None, Some(NaiveTime::from_num_seconds_from_midnight_opt(seconds.try_into().ok()?, nanoseconds)?))
        }
        Holds::Timestamps(tick) => {
            let ((seconds, nanoseconds), ahead) = (split(tick), offset.map_or(0, |offset| offset.local_minus_utc()));
            let wall = DateTime::from_timestamp(seconds + i64::from(ahead), nanoseconds)?.naive_utc();
            (Some(wall.date()), Some(wall.time()))
        }
        _ => (Some(NaiveDate::from_epoch_days(count.try_into().ok()?)?), None),
    };
    Some(Moment { date, time, offset })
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
