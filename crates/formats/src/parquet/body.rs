//! The rows of a Parquet table. A row group is decoded one leaf at a time into a spool, since a decoder for every
//! leaf at once would hold a page and a dictionary for each.

use std::collections::HashMap;
use std::ops::Range;

use subspan_message::{Error, Result, listed, quoted};

use super::arrays::Chunk;
use super::part::{Part, PartList};
use super::schema::Leaf;
use crate::array::{Array, tall_batch_rows};
use crate::batch::{Fault, RowBatch};
use crate::blob::{SPOOL_MEMORY, Spool};
use crate::cells::Cells;
use crate::compare::{CellTest, TIME_FORMS};
use crate::failure::{guarded, reading};
use crate::table::{Body, Selection, narrowed};

/// Where a field's values are.
pub(super) enum Store {
    /// In this leaf of the first part, and in the same-named leaf of the others.
    Leaf(usize),
    /// In the folders' names: one value for each part.
    Key(Vec<String>),
}

/// One column of the table, or all the items of a list.
pub(super) struct Field {
    pub columns: Range<usize>,
    pub store: Store,
}

/// A selected field.
struct Wanted {
    field: usize,
    /// For each selected column, its place in the field and its slot in a row.
    slots: Vec<(usize, usize)>,
}

pub(super) struct ParquetBody {
    parts: PartList,
    first_file: String,
    first_leaves: Vec<Leaf>,
    fields: Vec<Field>,
    missing: Vec<String>,
    /// The selected fields. They are worked out from the selection, for the first batch.
    wanted: Vec<Wanted>,
    /// The open part, and its leaf for each of the first part's.
    part: Option<(Part, Vec<Option<usize>>)>,
    next_part: usize,
    next_group: usize,
    group: RowGroup,
    rows_read: usize,
}

/// The decoded row group.
#[derive(Default)]
struct RowGroup {
    /// An array for each wanted field. A list's has one more column, with its length.
    arrays: Vec<Array>,
    /// The cells in each copied column.
    copied: Vec<Cells>,
    /// The rows that are still to be handed over.
    left: Range<usize>,
}

impl ParquetBody {
    pub fn new(parts: PartList, first: &Part, fields: Vec<Field>, missing: Vec<String>) -> Self {
        let (first_file, first_leaves, next_part) = (first.file.clone(), first.leaves.clone(), first.index);
        let (wanted, part, next_group, group, rows_read) = Default::default();
        Self { parts, first_file, first_leaves, fields, missing, wanted, part, next_part, next_group, group, rows_read }
    }

    fn field_of(&self, column: usize) -> usize {
        self.fields.partition_point(|field| field.columns.end <= column)
    }

    fn plan(&self, selection: &Selection) -> Vec<Wanted> {
        let mut slots = vec![Vec::new(); self.fields.len()];
        for (slot, &column) in selection.columns.iter().enumerate() {
            let field = self.field_of(column);
            slots[field].push((column - self.fields[field].columns.start, slot));
        }
        slots
            .into_iter()
            .enumerate()
            .filter(|(_, slots)| !slots.is_empty())
            .map(|(field, slots)| Wanted { field, slots })
            .collect()
    }

    /// Decodes the next row group, of this part or a later one. Returns false at the end.
    fn enter_group(&mut self, selection: &Selection) -> Result<bool> {
        self.group = RowGroup::default();
        loop {
            match &self.part {
                Some((part, leaves)) if self.next_group < part.metadata.num_row_groups() => {
                    let arrays = guarded(&part.file, || self.decode_group(part, leaves, selection))?;
                    let cells_of = |&column: &usize| guarded(&part.file, || self.cells_of(part, leaves, column));
                    let copied = selection.copied.iter().map(cells_of).collect::<Result<_>>()?;
                    self.group = RowGroup { arrays, copied, left: 0..part.rows_in(self.next_group)? };
                    self.next_group += 1;
                    return Ok(true);
                }
                _ if self.next_part == self.parts.count() => return Ok(false),
                _ => {
                    let part = guarded(&self.parts.table, || self.parts.open(self.next_part))?;
                    self.part = if part.has_rows() {
                        Some(self.matching_leaves(&part).map(|leaves| (part, leaves))?)
                    } else {
                        None
                    };
                    (self.next_part, self.next_group) = (self.next_part + 1, 0);
                }
            }
        }
    }

    fn matching_leaves(&self, part: &Part) -> Result<Vec<Option<usize>>> {
        // Writers differ on what they call a list's item, so that is left out of the comparison.
        let identity = |leaf: &Leaf| {
            (leaf.name.clone(), leaf.path.get(3..).filter(|_| leaf.is_repeated).map(<[_]>::to_vec), leaf.is_repeated)
        };
        let mut unmatched: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, leaf) in part.leaves.iter().enumerate().rev() {
            unmatched.entry(identity(leaf)).or_default().push(index);
        }
        let found: Vec<_> = self.first_leaves.iter().map(|leaf| unmatched.get_mut(&identity(leaf))?.pop()).collect();
        let lacking = self.first_leaves.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(leaf, _)| leaf);
        let extra = unmatched.values().flatten().map(|&index| &part.leaves[index]);
        let mut differing: Vec<String> =
            lacking.chain(extra).filter(|leaf| !leaf.is_index).map(|leaf| quoted(&leaf.name)).collect();
        if differing.is_empty() {
            return Ok(found);
        }
        differing.sort();
        let problem = format!(" and {} differ in the columns {}", self.first_file, listed(differing));
        Err(Error::in_file(&part.file, problem).remedy("keep one table in the folder"))
    }

    fn decode_group(&self, part: &Part, leaves: &[Option<usize>], selection: &Selection) -> Result<Vec<Array>> {
        let (rows, mut spool, mut widths) = (part.rows_in(self.next_group)?, Spool::new(SPOOL_MEMORY), Vec::new());
        for wanted in &self.wanted {
            let Field { columns, store } = &self.fields[wanted.field];
            let (test, mut width) = (selection.test_of(columns.start), 1);
            match store {
                Store::Key(values) => {
                    let value = self
                        .key_value(&values[part.index], test)
                        .map_err(|problem| Error::in_file(&part.file, format!(": {problem}")).remedy(TIME_FORMS))?;
                    (0..rows).try_for_each(|_| spool.write_values(&[value]))?;
                }
                Store::Leaf(leaf) => {
                    let chunk = self.chunk(part, leaves, *leaf)?;
                    let mut copy = |row: Option<&[f64]>| spool.write_values(row.unwrap_or(&[f64::NAN])).map(|()| true);
                    match test {
                        Some(test) => chunk.verdicts(test, &self.missing, &mut copy)?,
                        None if !self.first_leaves[*leaf].is_repeated => chunk.numbers(&mut copy)?,
                        None => {
                            width = columns.len() + 1;
                            let blank = vec![f64::NAN; columns.len()];
                            chunk.numbers(&mut |list| {
                                spool.write_values(list.filter(|list| list.len() == blank.len()).unwrap_or(&blank))?;
                                spool.write_values(&[list.unwrap_or(&blank).len() as f64]).map(|()| true)
                            })?;
                        }
                    }
                }
            }
            widths.push(width);
        }
        let (blob, mut end) = (spool.finish()?, 0);
        let array = |width: usize| {
            let offset = end;
            end += (rows * width * size_of::<f64>()) as u64;
            Array { offset, ..Array::spooled(blob.clone(), rows, width) }
        };
        Ok(widths.into_iter().map(array).collect())
    }

    fn chunk<'a>(&self, part: &'a Part, leaves: &[Option<usize>], leaf: usize) -> Result<Chunk<'a>> {
        let lacks = || format!(" lacks the column {}", quoted(&self.first_leaves[leaf].name));
        Ok(Chunk {
            part,
            group: self.next_group,
            leaf: leaves[leaf].ok_or_else(|| Error::in_file(&part.file, lacks()))?,
        })
    }

    fn cells_of(&self, part: &Part, leaves: &[Option<usize>], column: usize) -> Result<Cells> {
        let Field { columns, store } = &self.fields[self.field_of(column)];
        match store {
            Store::Leaf(leaf) => self.chunk(part, leaves, *leaf)?.cells(column - columns.start, &self.missing),
            Store::Key(values) => {
                let mut cells = Cells::default();
                (0..part.rows_in(self.next_group)?).for_each(|_| cells.push_word(&values[part.index], &self.missing));
                Ok(cells)
            }
        }
    }

    fn key_value(&self, value: &str, test: Option<&CellTest>) -> std::result::Result<f64, String> {
        match test {
            Some(test) => test.of_text(value, |cell| self.missing.iter().any(|spelling| spelling == cell)),
            None => Ok(crate::cells::number_in(value).unwrap_or(f64::NAN)),
        }
    }
}

impl Body for ParquetBody {
    fn next_batch(&mut self, selection: &Selection, batch: &mut RowBatch) -> Result<bool> {
        if self.wanted.is_empty() {
            self.wanted = self.plan(selection);
        }
        while self.group.left.is_empty() {
            if !self.enter_group(selection)? {
                return Ok(false);
            }
        }
        let width = selection.columns.len();
        let RowGroup { arrays, copied, left } = &mut self.group;
        let widest = arrays.iter().map(|array| array.width).fold(width, usize::max);
        let count = tall_batch_rows(widest).min(left.len());
        batch.resize(self.rows_read, count, width);
        let mut values = Vec::new();
        for (wanted, array) in self.wanted.iter().zip(arrays.iter()) {
            values.resize(count * array.width, 0.0);
            array.read_rows(left.start, None, &mut values).map_err(|cause| reading(&self.parts.table, cause))?;
            let columns = &self.fields[wanted.field].columns;
            for (row, (stored, out)) in
                values.chunks_exact(array.width).zip(batch.values.chunks_exact_mut(width)).enumerate()
            {
                wanted.slots.iter().for_each(|&(item, slot)| out[slot] = stored[item]);
                if let Some(length) = stored.get(columns.len()).filter(|&&length| length != columns.len() as f64) {
                    let problem = format!("the list has {length} items, but the first ones have {}", columns.len());
                    batch.faults.push((row, Fault::new(Some(columns.start), problem, "make the lists equally long")));
                }
            }
        }
        for cell in left.take(count).flat_map(|row| copied.iter().map(move |cells| cells.get(row))) {
            batch.cells.push(cell.text, cell.meaning);
        }
        batch.remove_values_of_faults(width);
        self.rows_read += count;
        Ok(true)
    }

    fn as_stored(&self, column: usize, value: f64) -> f64 {
        match self.fields[self.field_of(column)].store {
            Store::Leaf(leaf) => narrowed(value, self.first_leaves[leaf].float_bytes),
            Store::Key(_) => value,
        }
    }
}
