//! What a program gives for each training row in a table of its own, rather than in a column.

use std::sync::Arc;

use subspan_formats::{InputFile, InputRoot, ReadOptions, Scalar, Selection, open_table};
use subspan_message::{Error, Notices, Result, counted};

use crate::cell_errors::weight_at;
use crate::options::DataOptions;

/// The name of a table in memory that holds each training row's group, as a whole number. The option `groups` may name
/// it.
pub const GROUPS_TABLE: &str = "groups";

/// The name of a table in memory that holds each training row's weight. The option `weights` may name it.
pub const WEIGHTS_TABLE: &str = "sample_weight";

/// The name of a table in memory that gives the folds of `cv`, with a column for each fold: 1 for a row that trains, 2
/// for one that is held out, and 0 for any other.
pub const SPLITS_TABLE: &str = "cv";

/// The groups, weights and splits that come in tables of their own. Each field holds its table's cells, row by row.
#[derive(Clone, Default)]
pub(crate) struct SideTables {
    pub groups: Option<Arc<[u32]>>,
    pub weights: Option<Arc<[f64]>>,
    pub splits: Option<Arc<[u8]>>,
    /// The name of each table that was read, and its number of rows.
    lengths: Vec<(&'static str, usize)>,
}

impl SideTables {
    pub fn read(options: &DataOptions, root: &InputRoot) -> Result<SideTables> {
        let names = |word: &Option<Scalar>, table: &str| word.as_ref().is_some_and(|word| word.to_string() == table);
        let mut side_tables = SideTables::default();
        if names(&options.groups, GROUPS_TABLE) {
            side_tables.groups = side_tables.cells(GROUPS_TABLE, root, |at, slot| Ok(at.row()?.get(slot) as u32))?;
        }
        if names(&options.weights, WEIGHTS_TABLE) {
            side_tables.weights = side_tables.cells(WEIGHTS_TABLE, root, weight_at)?;
        }
        if options.cv.is_some() {
            side_tables.splits = side_tables.cells(SPLITS_TABLE, root, |at, slot| Ok(at.row()?.get(slot) as u8))?;
        }
        Ok(side_tables)
    }

    fn cells<T>(
        &mut self,
        name: &'static str,
        root: &InputRoot,
        cell: fn(&subspan_formats::Position, usize) -> Result<T>,
    ) -> Result<Option<Arc<[T]>>> {
        let Some(table) = root.tables.get(name) else { return Ok(None) };
        let input = InputFile::in_memory(name, table.clone());
        let table = open_table(&input, &ReadOptions::default(), None, &mut Notices::default())?;
        let width = table.layout.width;
        let (mut cursor, mut cells) = (table.select(Selection::of((0..width).collect())), Vec::new());
        while cursor.advance()? {
            for slot in 0..width {
                cells.push(cell(&cursor.at, slot)?);
            }
        }
        self.lengths.push((name, cursor.at.row_number()));
        Ok(Some(cells.into()))
    }

    /// Refuses any table that is not as long as the training file.
    pub fn check_lengths(&self, rows: usize, file: &str) -> Result<()> {
        let Some(&(name, count)) = self.lengths.iter().find(|(_, count)| *count != rows) else { return Ok(()) };
        Err(Error::in_file(name, format!(" has {}, but {file} has {}", counted(count, "value"), counted(rows, "row"))))
    }
}
