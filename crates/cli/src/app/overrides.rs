//! `--set`, which every command on an experiment takes.

use clap::Args;
use subspan_message::Result;
use subspan_runner::Assignment;

#[derive(Args)]
pub struct Overrides {
    /// Override a key of the experiment, such as trials=100 or projection.LABEL.scale=raw
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl Overrides {
    pub fn assignments(&self) -> Result<Vec<Assignment>> {
        self.set.iter().map(|written| Assignment::parse(written, format!("--set {written}"))).collect()
    }
}
