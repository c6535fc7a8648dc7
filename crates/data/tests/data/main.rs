//! The crate's tests, through its public interface.

mod advice;
mod ambiguous_files;
mod changing_files;
mod damaged_files;
mod formats;
mod new_rows;
mod parquet;
mod preprocessing;
mod public_data;
mod selection;
mod sparse;
mod support;
mod suspicious_values;
mod text;
mod workbooks;
