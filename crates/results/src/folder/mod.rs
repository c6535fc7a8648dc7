//! The results folder on disk.

mod cells;
mod manifest;
mod open;
mod ownership;
mod points;
mod tables;
mod write;

pub use cells::csv_cell;
pub use ownership::check_folder;
pub use write::{write_drawn, write_folder};
