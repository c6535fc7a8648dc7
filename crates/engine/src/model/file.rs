//! The model file: a versioned `.npz` that `numpy.load` opens without pickle.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use faer::{Mat, MatRef};
use subspan_core::Sds;
use subspan_core::linalg::{column, is_finite, product};
use subspan_data::Preparation;
use subspan_formats::{ArchiveReader, ArchiveWriter, damaged};

use super::Model;
use crate::{Error, ErrorKind, Result};

const FORMAT: &str = "subspan-model";

/// The newest. A model without categories or calibration is still written as version 1.
const FORMAT_VERSION: usize = 2;

/// The rule of every save: it replaces only an empty file, or an earlier `kind` of file that this version `opens`.
pub fn check_replaces_only(path: &Path, kind: &str, opens: impl FnOnce() -> bool) -> Result<()> {
    if path.metadata().is_ok_and(|about| !about.is_file() || (about.len() > 0 && !opens())) {
        let problem = format!("{} exists, and is not a {kind} that this version opens", path.display());
        return Err(Error::new(ErrorKind::Setting, problem).remedy("remove it, or give a new file"));
    }
    Ok(())
}

impl Model {
    /// The same, which is never saved over these inputs. They are resolved now, since the working folder may change.
    pub fn protecting(self, inputs: &[PathBuf]) -> Model {
        Model { input_paths: inputs.iter().filter_map(|input| input.canonicalize().ok()).collect(), ..self }
    }

    /// Refuses a path that [`save`](Self::save) would refuse, before any work is spent on the model.
    pub fn check_destination(path: &Path) -> Result<()> {
        check_replaces_only(path, "model", || Model::open(path).is_ok())?;
        subspan_disk::check_replaceable(path).map_err(|cause| cannot_save(path, &cause))
    }

    /// Writes the file whole or not at all, creating its folder. The same model gives the same bytes.
    pub fn save(&self, path: &Path) -> Result<()> {
        Model::check_destination(path)?;
        if let Some(input) = self.input_paths.iter().find(|input| subspan_disk::lies_within(path, input)) {
            let problem = format!("saving the model would write over the input {}", input.display());
            return Err(Error::new(ErrorKind::Setting, problem).remedy("give a new file"));
        }
        if let Some(flaw) = self.flaw() {
            return Err(cannot_save(path, &io::Error::other(flaw)));
        }
        let write = |file: &mut std::fs::File| {
            let mut archive = ArchiveWriter::new(BufWriter::new(file));
            self.write(&mut archive)?;
            archive.finish()?.flush()
        };
        subspan_disk::replace(path, write).map_err(|cause| cannot_save(path, &cause))
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut archive = ArchiveWriter::new(io::Cursor::new(Vec::new()));
        self.write(&mut archive)?;
        Ok(archive.finish()?.into_inner())
    }

    fn write<W: Write + io::Seek>(&self, archive: &mut ArchiveWriter<W>) -> io::Result<()> {
        let (d, k) = self.basis.shape();
        archive.text("format", FORMAT)?;
        let is_plain = self.calibration.is_none() && !self.preparation.columns.has_categories();
        archive.integer("format_version", if is_plain { 1 } else { FORMAT_VERSION })?;
        archive.text("program_version", env!("CARGO_PKG_VERSION"))?;
        archive.text("projection", &self.projection)?;
        self.preparation.write(archive)?;
        archive.floats("basis", &[d, k], &row_major(&self.basis))?;
        archive.floats("posterior_mean", &[k, 1], &self.coordinates)?;
        archive.floats("posterior_covariance_root", &[1, k, k], &row_major(&self.root))?;
        archive.floats("weights", &[d, 1], &self.weights)?;
        if let Some(calibrated) = self.calibration {
            archive.floats("calibrated_noise_sd", &[1], &[calibrated])?;
        }
        archive.floats("noise_sd", &[1], &[self.sds.noise()])?;
        archive.floats("prior_sd", &[1], &[self.sds.prior()])
    }

    /// Reads a model, and checks its version, its shapes and its values.
    pub fn open(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        Self::checked(ArchiveReader::open(path, &file)?, file)
    }

    /// The same, from the bytes of a file.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::checked(ArchiveReader::of_bytes(bytes, "the model")?, "the model".into())
    }

    fn checked(archive: Option<ArchiveReader>, file: String) -> Result<Self> {
        let not_a_model = || Error::in_file(&file, " is not a subspan model").remedy("`subspan fit` makes one");
        let mut archive = archive.ok_or_else(not_a_model)?;
        if !archive.has("format") || archive.text("format")? != FORMAT {
            return Err(not_a_model());
        }
        match archive.integer("format_version")? {
            1..=FORMAT_VERSION => {}
            0 => return Err(damaged(&file, "its format version is 0")),
            newer => {
                let problem = format!(
                    " has model format version {newer}, which is newer than the version {FORMAT_VERSION} that subspan {} reads",
                    env!("CARGO_PKG_VERSION")
                );
                return Err(Error::in_file(&file, problem).remedy("upgrade subspan, or fit the model again"));
            }
        }
        let model = Self::read(&mut archive, &file)?;
        model.flaw().map_or(Ok(model), |flaw| Err(damaged(&file, flaw)))
    }

    fn read(archive: &mut ArchiveReader, file: &str) -> Result<Self> {
        let shape = archive.shape("basis")?;
        let Some(&[d, k]) = Some(&shape[..]).filter(|shape| !shape.contains(&0)) else {
            return Err(damaged(file, "basis is not a matrix"));
        };
        let (basis, root) =
            (archive.floats("basis", &[d, k])?, archive.floats("posterior_covariance_root", &[1, k, k])?);
        let (basis, root) = (MatRef::from_row_major_slice(&basis, d, k), MatRef::from_row_major_slice(&root, k, k));
        let sds = Sds::new(archive.floats("noise_sd", &[1])?[0], archive.floats("prior_sd", &[1])?[0]);
        Ok(Model {
            projection: archive.text("projection")?,
            preparation: Preparation::read(archive, d, file)?,
            coordinates: archive.floats("posterior_mean", &[k, 1])?,
            weights: archive.floats("weights", &[d, 1])?,
            spread: product(basis, root),
            basis: basis.to_owned(),
            root: root.to_owned(),
            calibration: archive
                .has("calibrated_noise_sd")
                .then(|| archive.floats("calibrated_noise_sd", &[1]))
                .transpose()?
                .map(|sd| sd[0]),
            sds: sds.map_err(|error| damaged(file, error))?,
            input_paths: Vec::new(),
        })
    }

    /// What makes the model unusable, if anything does.
    fn flaw(&self) -> Option<String> {
        if !(self.widening().is_normal() && self.widening() > 0.0) {
            return Some("calibrated_noise_sd is not positive and finite".into());
        }
        let arrays = [
            ("basis", self.basis.as_ref()),
            ("posterior_covariance_root", self.root.as_ref()),
            ("posterior_mean", column(&self.coordinates)),
            ("weights", column(&self.weights)),
        ];
        arrays
            .iter()
            .find(|(_, values)| !is_finite(*values))
            .map(|(name, _)| format!("{name} holds an infinite or NaN value"))
    }
}

fn row_major(matrix: &Mat<f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}

fn cannot_save(path: &Path, cause: &io::Error) -> Error {
    use io::ErrorKind::{
        AlreadyExists, InvalidFilename, IsADirectory, NotADirectory, NotFound, PermissionDenied, ReadOnlyFilesystem,
    };
    let error = Error::io("save the model to", path, cause);
    match cause.kind() {
        IsADirectory => error.of_kind(ErrorKind::Setting).remedy("name a file"),
        AlreadyExists | InvalidFilename | NotADirectory | NotFound | PermissionDenied | ReadOnlyFilesystem => {
            error.of_kind(ErrorKind::Setting).remedy("name another file")
        }
        _ => error,
    }
}
