//! From columns to a regression problem: which are features and labels, which rows train and test, and how they are
//! centred and scaled.
//!
//! [`load`] turns a user's files into preprocessed [`Rows`] that can be read again in bounded memory.
//! A [`Preparation`] says what was done to them, and [`FeatureStream`] does the same to new rows. Nothing here prints:
//! whatever was detected or left out comes back as notices.
//!
//! This crate is internal to subspan.

mod categories;
mod cell_errors;
mod cohorts;
mod columns;
mod extremes;
mod far_errors;
mod far_rows;
mod held_out;
mod levels;
mod lexicon;
mod lines;
mod load;
mod options;
mod preparation;
mod preprocessing;
mod recipe;
mod repeats;
mod request;
mod roles;
mod rows;
mod scan;
mod side_tables;
mod sink;
mod split;
mod store;
mod stream;
mod suspicious;
mod tally;
mod weighting;

pub use cohorts::{Cohort, Cohorts};
pub use columns::Columns;
pub use held_out::{Folds, Pool};
pub use load::{Loaded, load};
pub use options::{DataOptions, Preprocess};
pub use preparation::{Preparation, numbered_array};
pub use recipe::Prepared;
pub use rows::Rows;
pub use side_tables::{GROUPS_TABLE, SPLITS_TABLE, WEIGHTS_TABLE};
pub use stream::{FeatureStream, KeptCell};
pub use subspan_formats::{
    Array, Checksum, Choice, Coding, Decimal, Frame, HeldBytes, InputFile, InputRoot, Matrix, MemoryTable, Missing,
    ReadOptions, Scalar, Scalars, SparseMatrix, read_matrix,
};
pub use weighting::Weighting;
