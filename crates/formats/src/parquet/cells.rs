//! One leaf of a row group, as a text file would spell it.

use std::cell::RefCell;

use parquet::basic::ConvertedType;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use subspan_message::Result;

use super::decode::{Decoder, moment};
use super::schema::Holds;
use crate::cells::Cells;

impl Decoder<'_> {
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
        // The words are made a run of rows ahead, and wait here for their rows.
        let (waiting, mut cells) = (RefCell::new(std::collections::VecDeque::new()), Cells::default());
        let convert = |value: &T::T| {
            waiting.borrow_mut().push_back(word(value));
            Ok(0.0)
        };
        self.read(reader, convert, &mut |row| {
            let word = if row == Some(&[0.0]) { waiting.borrow_mut().pop_front() } else { None };
            cells.push_word(&word.unwrap_or_default(), missing);
            Ok(true)
        })?;
        Ok(cells)
    }
}
