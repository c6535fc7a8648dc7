//! Rows that were read once, kept so that they can be read again.

use std::ops::Range;
use std::sync::Arc;

use subspan_core::RowWeights;
use subspan_formats::{Array, Row, SparseMatrix, piece_rows, reading};
use subspan_message::Result;

use crate::lines::{Line, Lines};

/// Some of the rows and columns of an array.
#[derive(Clone)]
pub(crate) struct Dense {
    pub array: Array,
    /// The array's columns that are features. `None` if all are.
    pub features: Option<Vec<usize>>,
    /// The array's rows that are used. `None` if all are.
    pub picked: Option<Vec<usize>>,
}

impl Dense {
    fn read(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> std::io::Result<()> {
        let Dense { array, features, picked } = self;
        if picked.is_none() && columns.len() == features.as_ref().map_or(array.width, Vec::len) {
            return array.read_rows(rows.start, features.as_deref(), out);
        }
        let rows = rows.map(|row| picked.as_ref().map_or(row, |picked| picked[row]));
        let Some(features) = features.as_ref().map(|features| &features[columns.clone()]) else {
            return array.read_tile(rows, columns, out);
        };
        let (first, end) = features.iter().fold((usize::MAX, 0), |(first, end), &at| (first.min(at), end.max(at + 1)));
        let mut spanned = vec![0.0; rows.len() * (end - first)];
        array.read_tile(rows, first..end, &mut spanned)?;
        for (out, row) in out.chunks_exact_mut(features.len()).zip(spanned.chunks_exact(end - first)) {
            out.iter_mut().zip(features).for_each(|(out, &column)| *out = row[column - first]);
        }
        Ok(())
    }
}

/// Rows whose categories become features of 0 and 1 as they are read.
pub(crate) struct OneHot {
    /// Each row's numbers, and then its codes.
    pub coded: Arc<Store>,
    /// The feature of each number.
    pub places: Vec<usize>,
    /// For each category, the feature of each code that has one.
    pub features: Vec<Vec<Option<usize>>>,
}

impl OneHot {
    fn read(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> Result<()> {
        let mut coded = vec![0.0; rows.len() * self.coded.width];
        self.coded.read_inputs(rows, 0..self.coded.width, &mut coded)?;
        out.fill(0.0);
        for (row, out) in coded.chunks_exact(self.coded.width).zip(out.chunks_exact_mut(columns.len())) {
            let (numbers, codes) = row.split_at(self.places.len());
            let ones =
                self.features.iter().zip(codes).filter_map(|(of_code, &code)| Some((of_code[code as usize]?, 1.0)));
            let entries = self.places.iter().copied().zip(numbers.iter().copied()).chain(ones);
            entries.filter(|(at, _)| columns.contains(at)).for_each(|(at, value)| out[at - columns.start] = value);
        }
        Ok(())
    }
}

pub(crate) enum Inputs {
    Dense(Dense),
    OneHot(OneHot),
    Sparse(SparseMatrix),
}

/// What a row has beside its features. Rows that are kept together have the same parts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Beside<'a> {
    /// A label for each target.
    pub labels: &'a [f64],
    /// The code of the row's group.
    pub group: Option<u32>,
    pub weight: Option<f64>,
    /// The row's place among the data rows, from 0, where given splits need that.
    pub place: Option<usize>,
    /// The row's line. Test rows that were split off from the training file have none.
    pub line: Option<Line>,
}

/// The parts of [`Beside`] other than the labels, for all the rows. A list is empty if the rows lack that part.
#[derive(Default)]
pub(crate) struct Marks {
    pub groups: Vec<u32>,
    pub weights: Vec<f64>,
    pub places: Vec<usize>,
    pub lines: Lines,
}

impl Marks {
    pub fn push(&mut self, beside: Beside<'_>) {
        self.groups.extend(beside.group);
        self.weights.extend(beside.weight);
        self.places.extend(beside.place);
        beside.line.into_iter().for_each(|line| self.lines.push(line));
    }
}

/// Checked rows, before preprocessing.
pub(crate) struct Store {
    pub file: String,
    pub rows: usize,
    pub width: usize,
    pub inputs: Inputs,
    /// A column for each target.
    pub labels: Option<Array>,
    pub marks: Marks,
}

impl Store {
    pub fn targets(&self) -> usize {
        self.labels.as_ref().map_or(0, |labels| labels.width)
    }

    pub fn row_weights(&self) -> RowWeights<'_> {
        RowWeights(&self.marks.weights)
    }

    /// What a row has beside its features, with these `labels` as its own.
    pub fn beside<'a>(&self, row: usize, labels: &'a [f64]) -> Beside<'a> {
        let Marks { groups, weights, places, lines } = &self.marks;
        Beside {
            labels,
            group: groups.get(row).copied(),
            weight: weights.get(row).copied(),
            place: places.get(row).copied(),
            line: lines.of(row),
        }
    }

    /// Hands over each row's index and its features.
    pub fn for_each_input(&self, mut visit: impl FnMut(usize, Row<'_>) -> Result<()>) -> Result<()> {
        if let Inputs::Sparse(matrix) = &self.inputs {
            return (0..self.rows).try_for_each(|row| visit(row, Row::new(matrix.row(row).1, Some(matrix.row(row).0))));
        }
        let (piece_rows, mut inputs) = (self.piece_rows(self.width), Vec::new());
        for rows in (0..self.rows).step_by(piece_rows).map(|first| first..self.rows.min(first + piece_rows)) {
            inputs.resize(rows.len() * self.width, 0.0);
            self.read_inputs(rows.clone(), 0..self.width, &mut inputs)?;
            rows.zip(inputs.chunks_exact(self.width))
                .try_for_each(|(row, values)| visit(row, Row::new(values, None)))?;
        }
        Ok(())
    }

    /// Hands over each row, with what it has beside its features.
    pub fn for_each_row(&self, mut visit: impl FnMut(Row<'_>, Beside<'_>) -> Result<()>) -> Result<()> {
        let (targets, piece_rows, mut labels) = (self.targets(), piece_rows(self.targets().max(1)), Vec::new());
        self.for_each_input(|row, features| {
            if row % piece_rows == 0 {
                labels = self.labels(row..self.rows.min(row + piece_rows))?;
            }
            visit(features, self.beside(row, &labels[row % piece_rows * targets..][..targets]))
        })
    }

    /// The features, in runs whose sums stay in the cache together.
    pub fn column_runs(&self) -> Vec<Range<usize>> {
        const COLUMNS: usize = 4096;
        (0..self.width).step_by(COLUMNS).map(|first| first..self.width.min(first + COLUMNS)).collect()
    }

    /// Hands over some `columns` of all the rows, row-major, a piece at a time, with the piece's weights.
    pub fn for_each_piece(
        &self,
        columns: Range<usize>,
        mut visit: impl FnMut(&mut [f64], RowWeights<'_>),
    ) -> Result<()> {
        let (piece_rows, mut piece) = (self.piece_rows(columns.len()), Vec::new());
        for rows in (0..self.rows).step_by(piece_rows).map(|first| first..self.rows.min(first + piece_rows)) {
            piece.resize(rows.len() * columns.len(), 0.0);
            self.read_inputs(rows.clone(), columns.clone(), &mut piece)?;
            visit(&mut piece, self.row_weights().part(rows));
        }
        Ok(())
    }

    /// How many rows are best read at a time, when so many of their columns are.
    pub fn piece_rows(&self, columns: usize) -> usize {
        match &self.inputs {
            Inputs::Dense(dense) => piece_rows(columns + dense.array.width - self.width),
            Inputs::OneHot(_) => piece_rows(columns),
            Inputs::Sparse(_) => piece_rows(1),
        }
    }

    /// Fills `out` with a tile of the features, row-major.
    pub fn read_inputs(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> Result<()> {
        let matrix = match &self.inputs {
            Inputs::Dense(dense) => return dense.read(rows, columns, out).map_err(|cause| reading(&self.file, cause)),
            Inputs::OneHot(one_hot) => return one_hot.read(rows, columns, out),
            Inputs::Sparse(matrix) => matrix,
        };
        out.fill(0.0);
        for ((slots, values), out) in rows.map(|row| matrix.row(row)).zip(out.chunks_exact_mut(columns.len())) {
            let entries = slots.iter().map(|&slot| slot as usize).zip(values);
            entries
                .filter(|(slot, _)| columns.contains(slot))
                .for_each(|(slot, value)| out[slot - columns.start] = *value);
        }
        Ok(())
    }

    /// The labels of some rows, row by row.
    pub fn labels(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        let Some(labels) = &self.labels else { return Ok(Vec::new()) };
        let mut out = vec![0.0; rows.len() * labels.width];
        labels.read_rows(rows.start, None, &mut out).map_err(|cause| reading(&self.file, cause))?;
        Ok(out)
    }
}
