//! The crate's tests, through its public interface.

mod changes;
mod damage;
mod doubts;
mod formats;
mod hard;
mod new_rows;
mod preprocessing;
mod public_data;
mod selection;
mod sparse;
mod support;
mod text;
mod warnings;
