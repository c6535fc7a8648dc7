//! End-to-end tests of the real binary.

mod cases;
mod closed_forms;
mod committed;
mod compare;
mod docs;
mod example_data;
mod known_faults;
mod models;
mod paper;
mod pictures;
mod plotting;
mod projections;
mod real_data;
mod refusals;
mod resume;
mod runs;
mod scaffold;
mod shards;
mod slurm;
mod stored;
mod streams;
mod studies;
mod support;
