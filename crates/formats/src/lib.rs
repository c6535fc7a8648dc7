//! Bytes to typed columns: every file format that subspan reads.
//!
//! [`open_table`] tells an [`InputFile`]'s format and gives a [`TableReader`]: a [`Layout`], which names the columns, and
//! rows of numbers, which a [`Cursor`] walks through. Nothing here knows of targets or features, and nothing prints:
//! whatever was detected or left out comes back as notices.
//!
//! This crate is internal to subspan.

// Some of what the formats share serves only the optional ones.
#![cfg_attr(not(all(feature = "parquet", feature = "xlsx")), allow(dead_code))]

mod array;
mod array_body;
mod batch;
mod blob;
mod cells;
mod compare;
mod cursor;
mod failure;
mod folder;
mod frame;
mod input_file;
mod layout;
mod matrix;
mod memory;
mod names;
mod numpy;
mod open;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod row;
mod sparse;
mod sparse_body;
mod table;
mod text;
mod time;
#[cfg(feature = "xlsx")]
mod workbook;
mod zipped;

pub use array::{Array, piece_rows};
pub use blob::{Blob, HeldBytes, SPOOL_MEMORY, Spool};
pub use cells::{Cell, Meaning, composed};
pub use compare::{CellTest, Relation};
pub use cursor::{Cursor, Position};
pub use failure::{damaged, reading};
pub use frame::{Coding, Frame};
pub use input_file::{Checksum, InputFile, InputRoot};
pub use layout::{Layout, Libsvm, RowPointer, folded};
pub use matrix::{Matrix, read_matrix};
pub use memory::MemoryTable;
pub use names::{ColumnFinder, NameIndex};
pub use numpy::{ArchiveReader, ArchiveWriter};
pub use open::{open_labels, open_table, suggest_transposing};
pub use options::{Choice, Decimal, Missing, ReadOptions, Scalar, Scalars};
pub use row::{Row, RowBuffer};
pub use sparse::SparseMatrix;
pub use table::{Selection, TableReader};
pub use text::is_summary_word;
