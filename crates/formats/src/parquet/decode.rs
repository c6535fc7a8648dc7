//! A leaf's Arrow arrays as numbers, as the outcomes of a comparison, or as a text file would spell them.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal128Type, Decimal256Type, DecimalType, Float16Type, Float32Type, Float64Type, Int64Type, UInt64Type,
};
use arrow_array::{Array, downcast_integer_array, downcast_temporal_array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use chrono::FixedOffset;
use subspan_message::{Error, Result, key, quoted, text};

use super::arrays::Chunk;
use super::part::Part;
use super::schema::Holds;
use crate::cells::Cells;
use crate::compare::{CellTest, TIME_FORMS};
use crate::time::{Moment, parse_offset};

/// The rows from which the length of a column's lists is judged, and the values after which fewer rows will do.
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_VALUES: usize = 1 << 20;

/// Gets each row's values, or `None` for a null list. Returns whether to go on.
pub(super) type Visit<'a> = &'a mut dyn FnMut(Option<&[f64]>) -> Result<bool>;

/// The length that the leaf's first lists share, if they do.
pub(super) fn list_length(part: &Part, leaf: usize) -> Result<Option<usize>> {
    if part.metadata.file_metadata().schema_descr().column(leaf).max_rep_level() > 1 {
        return Ok(None);
    }
    let (mut shortest, mut longest, mut lists) = (usize::MAX, 0, 0);
    for group in 0..part.metadata.num_row_groups() {
        let mut goes_on = true;
        Chunk { part, group, leaf }.numbers(&mut |list| {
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

impl Chunk<'_> {
    fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        Error::in_file(&self.part.file, format!(", column {}: {problem}", quoted(&self.leaf().name)))
    }

    fn not_numbers(&self, holds: impl std::fmt::Display) -> Error {
        self.refuse(format!("it holds {holds}, though the other parts hold numbers"))
    }

    fn numbers_in(&self, values: &Values) -> Result<Vec<f64>> {
        values.numbers().ok_or_else(|| self.not_numbers(self.leaf().holds.other_than_numbers().unwrap_or("lists")))
    }

    /// Visits each row's number, or its list of numbers. A null number is NaN.
    pub fn numbers(&self, visit: Visit) -> Result<()> {
        if let Some(holds) = self.leaf().holds.other_than_numbers() {
            return Err(self.not_numbers(holds));
        }
        self.for_each_array(|array| {
            let rows = Values::within(array);
            let lists = rows.array.as_list_opt::<i32>();
            let numbers = match lists {
                Some(lists) => self.numbers_in(&Values::within(lists.values()))?,
                None => self.numbers_in(&rows)?,
            };
            for row in 0..rows.array.len() {
                let items = match lists.map(|lists| lists.value_offsets()) {
                    Some(_) if rows.is_null(row) => None,
                    Some(offsets) => Some(&numbers[offsets[row] as usize..offsets[row + 1] as usize]),
                    None => Some(&numbers[row..=row]),
                };
                if !visit(items)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// Visits each row's verdict. Of words, only those in `missing` are missing, since Parquet has nulls of its own.
    pub fn verdicts(&self, test: &CellTest, missing: &[String], visit: Visit) -> Result<()> {
        let (leaf, offset) = (self.leaf(), self.offset(test)?);
        let is_missing = |cell: &str| missing.iter().any(|spelling| spelling == cell);
        let incomparable = || {
            let remedy = text!("give {} a column of numbers, words, dates or times", key("split"));
            self.refuse("its values cannot be compared").remedy(remedy).blaming("split")
        };
        if leaf.is_repeated || leaf.holds == Holds::Durations {
            return Err(incomparable());
        }
        self.for_each_array(|array| {
            let values = Values::within(array);
            for row in 0..array.len() {
                let verdict = match leaf.holds {
                    // A part whose values are all null may have been given any type.
                    _ if values.is_null(row) => Ok(f64::NAN),
                    Holds::Numbers => Err("it holds numbers, though the other parts do not".to_owned()),
                    Holds::Times => match values.moment(row, offset) {
                        Some(moment) => test.of_moment(&moment),
                        None => Err("a date or a time is out of range".to_owned()),
                    },
                    _ => {
                        let bytes = values.array.as_binary_opt::<i32>().ok_or_else(incomparable)?.value(row);
                        test.of_text(String::from_utf8_lossy(bytes).trim(), is_missing)
                    }
                };
                visit(Some(&[verdict.map_err(|problem| self.refuse(problem).remedy(TIME_FORMS))?]))?;
            }
            Ok(true)
        })
    }

    /// The offset at which to read the leaf's timestamps. A zone such as Europe/Paris has no fixed one.
    fn offset(&self, test: &CellTest) -> Result<Option<FixedOffset>> {
        let Some(zone) = &self.leaf().zone else { return Ok(None) };
        let offset = parse_offset(zone).or_else(|| test.moment?.offset).ok_or_else(|| {
            let remedy = text!("give {} a time with its offset from UTC, as in 2012-01-31 07:00+01:00", key("split"));
            self.refuse(format!("its times are in the zone {}", quoted(zone))).remedy(remedy).blaming("split")
        })?;
        Ok(Some(offset))
    }

    /// A cell for each row. From a list it takes the `item`-th number.
    pub fn cells(&self, item: usize, missing: &[String]) -> Result<Cells> {
        let (leaf, mut cells) = (self.leaf(), Cells::default());
        if leaf.is_repeated || leaf.holds == Holds::Durations {
            self.numbers(&mut |list| {
                cells.push_number(list.and_then(|list| list.get(item)).copied().unwrap_or(f64::NAN), leaf.float_bytes);
                Ok(true)
            })?;
            return Ok(cells);
        }
        self.for_each_array(|array| {
            let values = Values::within(array);
            match values.words(leaf.zone.is_some()) {
                Some(words) => words.iter().for_each(|word| cells.push_word(word, missing)),
                None => {
                    self.numbers_in(&values)?.iter().for_each(|&number| cells.push_number(number, leaf.float_bytes))
                }
            }
            Ok(true)
        })?;
        Ok(cells)
    }
}

/// An array without the structs around it. A value is null if any of those structs is.
struct Values<'a> {
    array: &'a dyn Array,
    nulls: Option<NullBuffer>,
}

impl<'a> Values<'a> {
    fn within(mut array: &'a dyn Array) -> Self {
        let mut nulls = array.logical_nulls();
        while let Some(group) = array.as_struct_opt() {
            array = group.column(0);
            nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
        }
        Self { array, nulls }
    }

    fn is_null(&self, index: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
    }

    /// The values, with NaN for a null, or `None` if they are not numbers.
    fn numbers(&self) -> Option<Vec<f64>> {
        let array = self.array;
        let mut numbers: Vec<f64> = downcast_integer_array!(
            array => array.values().iter().map(|&integer| integer as f64).collect(),
            DataType::Null => vec![f64::NAN; array.len()],
            DataType::Boolean => array.as_boolean().values().iter().map(f64::from).collect(),
            DataType::Float16 => array.as_primitive::<Float16Type>().values().iter().map(|half| half.to_f64()).collect(),
            DataType::Float32 => array.as_primitive::<Float32Type>().values().iter().map(|&single| single.into()).collect(),
            DataType::Float64 => array.as_primitive::<Float64Type>().values().to_vec(),
            DataType::Decimal128(..) => decimals::<Decimal128Type>(array),
            DataType::Decimal256(..) => decimals::<Decimal256Type>(array),
            _ => return None,
        );
        for (number, is_valid) in numbers.iter_mut().zip(self.nulls.iter().flatten()) {
            if !is_valid {
                *number = f64::NAN;
            }
        }
        Some(numbers)
    }

    /// The values as words, with an empty one for a null, or `None` for numbers that a float holds in full.
    fn words(&self, is_utc: bool) -> Option<Vec<String>> {
        let array = self.array;
        let spell = |word: &dyn Fn(usize) -> String| {
            Some((0..array.len()).map(|row| if self.is_null(row) { String::new() } else { word(row) }).collect())
        };
        match array.data_type() {
            DataType::Binary => spell(&|row| String::from_utf8_lossy(array.as_binary::<i32>().value(row)).into_owned()),
            DataType::FixedSizeBinary(_) => {
                spell(&|row| array.as_fixed_size_binary().value(row).iter().map(|byte| format!("{byte:02x}")).collect())
            }
            DataType::Boolean => spell(&|row| array.as_boolean().value(row).to_string()),
            // An id may have more digits than a float holds.
            DataType::Int64 => spell(&|row| array.as_primitive::<Int64Type>().value(row).to_string()),
            DataType::UInt64 => spell(&|row| array.as_primitive::<UInt64Type>().value(row).to_string()),
            temporal if temporal.is_temporal() => spell(&|row| {
                let parts = self.moment(row, None).into_iter().flat_map(|moment| {
                    [moment.date.map(|date| date.to_string()), moment.time.map(|time| time.to_string())]
                });
                Vec::from_iter(parts.flatten()).join(" ") + if is_utc { "Z" } else { "" }
            }),
            _ => None,
        }
    }

    /// A date or a time, on a clock that is `offset` ahead of UTC. `None` if it is out of range.
    fn moment(&self, row: usize, offset: Option<FixedOffset>) -> Option<Moment> {
        let array = self.array;
        let (timestamp, time_of_day) = downcast_temporal_array!(
            array => (array.value_as_datetime(row), array.value_as_time(row)),
            _ => return None,
        );
        let (date, time) = match self.array.data_type() {
            DataType::Date32 => (Some(timestamp?.date()), None),
            DataType::Timestamp(..) => {
                let wall = offset.map_or(timestamp, |offset| timestamp?.checked_add_offset(offset))?;
                (Some(wall.date()), Some(wall.time()))
            }
            _ => (None, Some(time_of_day?)),
        };
        Some(Moment { date, time, offset })
    }
}

/// Each is parsed from its digits, so that it is rounded once, as the same number in a text file would be.
fn decimals<T: DecimalType>(array: &dyn Array) -> Vec<f64> {
    let decimals = array.as_primitive::<T>();
    (0..array.len()).map(|index| decimals.value_as_string(index).parse().unwrap_or(f64::NAN)).collect()
}
