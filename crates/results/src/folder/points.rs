//! Which sweep point a line of a table belongs to.

use std::collections::HashMap;

use csv::StringRecord;

use super::cells::{axis_cells, escape_formula};
use crate::{Axis, FULL_LABEL, Outline};

/// One axis, and the columns of its keys.
struct Columns<'a> {
    axis: &'a Axis,
    positions: Vec<usize>,
    /// By the cells of those columns.
    indices: HashMap<Vec<String>, usize>,
}

pub(super) struct PointReader<'a> {
    axes: Vec<Columns<'a>>,
    projection: usize,
    has_zipped_k: bool,
    latest: usize,
}

impl<'a> PointReader<'a> {
    /// `position` finds a column by its name.
    pub fn new<E>(outline: &'a Outline, position: impl Fn(&str) -> Result<usize, E>) -> Result<PointReader<'a>, E> {
        let columns = |axis: &'a Axis| {
            let cells: Vec<Vec<String>> = axis.members().map(axis_cells).collect();
            let line = |index: usize| (cells.iter().map(|column| column[index].clone()).collect(), index);
            let positions =
                axis.members().map(|member| position(&escape_formula(&member.key))).collect::<Result<_, E>>()?;
            Ok(Columns { axis, positions, indices: (0..axis.values.len()).map(line).collect() })
        };
        let (axes, projection) = (outline.axes.iter().map(columns).collect::<Result<_, E>>()?, position("projection")?);
        Ok(PointReader { axes, projection, has_zipped_k: outline.zipped_k().is_some(), latest: 0 })
    }

    pub fn read(&mut self, line: &StringRecord) -> Result<usize, String> {
        // The full model's k is d, which tells nothing, but its lines follow the others of their point.
        if self.has_zipped_k && &line[self.projection] == FULL_LABEL {
            return Ok(self.latest);
        }
        self.latest = self.axes.iter().try_fold(0, |point, Columns { axis, positions, indices }| {
            let cells: Vec<String> = positions.iter().map(|&position| line[position].to_owned()).collect();
            // Another version may spell the same number another way.
            let is_equal = |index: &usize| {
                let mut pairs = axis.members().zip(&cells);
                pairs.all(|(member, cell)| member.values[*index].as_number().is_some_and(|n| Ok(n) == cell.parse()))
            };
            let index = indices.get(&cells).copied().or_else(|| (0..axis.values.len()).find(is_equal));
            let unknown = || format!("`{}` is not a value of {}", cells.join(", "), axis.key);
            Ok::<_, String>(point * axis.values.len() + index.ok_or_else(unknown)?)
        })?;
        Ok(self.latest)
    }
}
