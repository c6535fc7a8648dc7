//! One row of a table, dense or sparse.

/// One row's selected values.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// The values, with NaN for a missing one.
    pub values: &'a [f64],
    /// In a sparse row, the place of each value in the selection, ascending. The other slots hold zeros.
    pub slots: Option<&'a [u32]>,
    /// The slot of the first missing value.
    pub first_missing: Option<usize>,
}

impl<'a> Row<'a> {
    /// A row of these values. It looks for the first missing one.
    pub fn new(values: &'a [f64], slots: Option<&'a [u32]>) -> Self {
        let row = Row { values, slots, first_missing: None };
        // Without an early exit, the usual case vectorises.
        let is_complete = values.iter().fold(true, |complete, value| complete & !value.is_nan());
        if is_complete { row } else { Row { first_missing: row.find(f64::is_nan), ..row } }
    }

    pub(crate) fn find(&self, test: fn(f64) -> bool) -> Option<usize> {
        let index = self.values.iter().position(|&value| test(value))?;
        Some(self.slots.map_or(index, |slots| slots[index] as usize))
    }

    /// The value in a slot.
    pub fn get(&self, slot: usize) -> f64 {
        let Some(slots) = self.slots else { return self.values[slot] };
        slots.binary_search(&(slot as u32)).map_or(0.0, |index| self.values[index])
    }

    /// The row of its first `count` slots.
    pub fn first(&self, count: usize) -> Row<'a> {
        let kept = self.slots.map_or(count, |slots| slots.partition_point(|&slot| (slot as usize) < count));
        let (slots, first_missing) =
            (self.slots.map(|slots| &slots[..kept]), self.first_missing.filter(|&slot| slot < count));
        Row { values: &self.values[..kept], slots, first_missing }
    }
}

/// Room for a row that is put together.
#[derive(Default)]
pub struct RowBuffer {
    values: Vec<f64>,
    slots: Vec<u32>,
}

impl RowBuffer {
    /// A row of `width` that is as sparse as `numbers`, with those moved by `place` and with `more` entries.
    pub fn fill(
        &mut self,
        numbers: Row<'_>,
        width: usize,
        place: impl Fn(usize) -> usize,
        more: impl Iterator<Item = (usize, f64)>,
    ) -> Row<'_> {
        let slot = |index: usize| place(numbers.slots.map_or(index, |slots| slots[index] as usize));
        let entries = numbers.values.iter().enumerate().map(|(index, &value)| (slot(index), value)).chain(more);
        if numbers.slots.is_none() {
            self.values.clear();
            self.values.resize(width, 0.0);
            entries.for_each(|(slot, value)| self.values[slot] = value);
            return Row::new(&self.values, None);
        }
        let mut entries: Vec<(u32, f64)> = entries.map(|(slot, value)| (slot as u32, value)).collect();
        entries.sort_by_key(|(slot, _)| *slot);
        (self.slots, self.values) = entries.into_iter().unzip();
        Row::new(&self.values, Some(&self.slots))
    }
}
