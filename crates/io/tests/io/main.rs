//! The crate's tests, through its public interface.

mod damage;
mod doubts;
mod formats;
mod model;
mod preprocessing;
mod public_data;
mod selection;
mod support;
mod text;
