//! Tables and arrays, in and out, for subspan.
//!
//! [`load`] turns a user's files into preprocessed [`Rows`] that can be read again in bounded memory.
//! [`SavedModel`] is the model file, and [`FeatureStream`] reads new rows for it. Nothing here prints:
//! whatever was detected or left out comes back as notices.

mod array;
mod blob;
mod checksum;
mod columns;
mod cursor;
mod error;
mod formats;
mod guard;
mod load;
mod matrix;
mod model;
mod names;
mod options;
mod preprocessing;
mod remarks;
mod request;
mod roles;
mod rows;
mod scan;
mod source;
mod split;
mod stream;
mod table;
mod text;

pub use columns::Columns;
pub use error::{Error, Result};
pub use load::{Loaded, load};
pub use matrix::{Matrix, read_matrix};
pub use model::SavedModel;
pub use options::{Choice, DataOptions, Decimal, Missing, Preprocess, ReadOptions, Scalar, Scalars};
pub use preprocessing::Preprocessing;
pub use rows::{RowReader, Rows};
pub use source::Checksum;
pub use stream::FeatureStream;
