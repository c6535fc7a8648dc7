//! What reading an experiment's files brought to light.

use std::path::PathBuf;

use subspan_data::Checksum;
use subspan_message::{Error, Notices, Result};
use subspan_results::Input;

/// Notices and inputs, without repeats.
#[derive(Default)]
pub(crate) struct Findings {
    pub notices: Notices,
    pub inputs: Vec<Input>,
    pub locations: Vec<PathBuf>,
}

impl Findings {
    pub fn add(&mut self, notices: &Notices, files: &[Checksum]) -> Result<()> {
        self.notices.join(notices);
        for Checksum { path, blake3, location } in files {
            match self.inputs.iter().find(|input| input.path == *path) {
                Some(input) if input.blake3 == *blake3 => {}
                Some(_) => {
                    return Err(Error::in_file(path, " changed between two reads of it")
                        .remedy("run again when nothing is writing to it"));
                }
                None => {
                    self.inputs.push(Input { path: path.clone(), blake3: blake3.clone() });
                    self.locations.extend(location.clone());
                }
            }
        }
        Ok(())
    }
}
