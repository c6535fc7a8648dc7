//! The model file: a versioned `.npz` that `numpy.load` opens without pickle.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use faer::{Mat, MatRef};
use subspan_core::linalg::{column, is_finite, product};
use subspan_core::{Cloud, FullVariance, Sds};
use subspan_data::{Preparation, numbered_array};
use subspan_formats::{ArchiveReader, ArchiveWriter, damaged};

use super::{Calibration, Curve, Model, Range, Target};
use crate::{Error, ErrorKind, Result};

const FORMAT: &str = "subspan-model";

/// The version of the format that is written. Every earlier one must stay readable.
const FORMAT_VERSION: usize = 4;

/// Files before format 4 do not say how many rows gave their limits, so few are assumed.
const ASSUMED_LIMIT_ROWS: f64 = 20.0;

/// The rule of every save: it replaces only an empty file, or an earlier `kind` of file that this version `opens`.
pub fn check_replaces_only(path: &Path, kind: &str, opens: impl FnOnce() -> bool) -> Result<()> {
    if path.metadata().is_ok_and(|about| !about.is_file() || (about.len() > 0 && !opens())) {
        let problem = format!("{} exists, and is not a {kind} that this version opens", path.display());
        return Err(Error::new(ErrorKind::Setting, problem).remedy("remove it, or give a new file"));
    }
    Ok(())
}

impl Model {
    /// Makes [`save`](Self::save) refuse to replace these inputs. They are resolved now, since the working folder may
    /// change.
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

    /// The bytes of the model's file.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut archive = ArchiveWriter::new(io::Cursor::new(Vec::new()));
        self.write(&mut archive)?;
        Ok(archive.finish()?.into_inner())
    }

    fn write<W: Write + io::Seek>(&self, archive: &mut ArchiveWriter<W>) -> io::Result<()> {
        archive.text("format", FORMAT)?;
        archive.integer("format_version", FORMAT_VERSION)?;
        archive.text("program_version", env!("CARGO_PKG_VERSION"))?;
        archive.text("projection", &self.projection)?;
        self.preparation.write(archive)?;
        for (cohort, full) in self.full.iter().enumerate() {
            write_matrix(archive, &numbered_array("axes", cohort), &full.axes)?;
            archive.floats(&numbered_array("singular_values", cohort), &[full.values.len()], &full.values)?;
        }
        self.targets.iter().enumerate().try_for_each(|(index, target)| target.write(archive, index))
    }

    /// Reads a model, and checks its version, its shapes and its values.
    pub fn open(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        Self::checked(ArchiveReader::open(path, &file)?, file)
    }

    /// As [`open`](Self::open), from the bytes of a file.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::checked(ArchiveReader::of_bytes(bytes, "the model")?, "the model".into())
    }

    fn checked(archive: Option<ArchiveReader>, file: String) -> Result<Self> {
        let not_a_model = || Error::in_file(&file, " is not a subspan model").remedy("`subspan fit` makes one");
        let mut archive = archive.ok_or_else(not_a_model)?;
        if !archive.has("format") || archive.text("format")? != FORMAT {
            return Err(not_a_model());
        }
        let version = archive.integer("format_version")?;
        match version {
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
        let model = Self::read(&mut archive, version, &file)?;
        model.flaw().map_or(Ok(model), |flaw| Err(damaged(&file, flaw)))
    }

    fn read(archive: &mut ArchiveReader, version: usize, file: &str) -> Result<Self> {
        let mut targets = vec![Target::read(archive, version, 0, file)?];
        while archive.has(&numbered_array("basis", targets.len())) {
            targets.push(Target::read(archive, version, targets.len(), file)?);
        }
        let preparation = Preparation::read(archive, targets[0].weights().len(), targets.len(), file)?;
        let mut full = Vec::new();
        for cohort in 0..if archive.has("axes") { preparation.cohorts().len() } else { 0 } {
            // Rows in which no feature varies have no axes.
            let (name, d) = (numbered_array("axes", cohort), targets[0].weights().len());
            let axes =
                if archive.shape(&name)? == [d, 0] { Mat::zeros(d, 0) } else { read_matrix(archive, &name, file)? };
            let values = archive.floats(&numbered_array("singular_values", cohort), &[axes.ncols()])?;
            full.push(Arc::new(FullVariance { axes, values }));
        }
        Ok(Model { projection: archive.text("projection")?, preparation, targets, full, input_paths: Vec::new() })
    }

    /// What makes the model unusable, if anything does.
    fn flaw(&self) -> Option<String> {
        let mut arrays = Vec::new();
        for full in &self.full {
            arrays.extend([("axes", full.axes.as_ref()), ("singular_values", column(&full.values))]);
        }
        let (bases, d) = (self.targets.iter().map(|target| &target.basis), self.targets[0].weights().len());
        if bases.chain(self.full.iter().map(|full| &full.axes)).any(|columns| columns.nrows() != d) {
            return Some("its bases and its axes differ in their numbers of features".into());
        }
        for target in &self.targets {
            if !(target.widening().is_normal() && target.widening() > 0.0) {
                return Some("calibrated_noise_sd is not positive and finite".into());
            } else if !(1.0..).contains(&target.degrees_of_freedom()) {
                return Some("degrees_of_freedom is not 1 or more".into());
            } else if target.range.as_ref().is_some_and(|range| !(1.0..).contains(&range.limit_rows)) {
                return Some("limit_rows is not 1 or more".into());
            }
            arrays.extend([
                ("basis", target.basis.as_ref()),
                ("posterior_covariance_root", target.root.as_ref()),
                ("posterior_mean", column(&target.coordinates)),
                ("weights", column(target.weights())),
            ]);
            if let Some(Range { cloud, limits, .. }) = &target.range {
                arrays.extend([("t2_centre", column(&cloud.centre)), ("t2_whitening", cloud.whitening.as_ref())]);
                arrays.push(("limits", column(limits)));
            }
        }
        arrays
            .iter()
            .find(|(_, values)| !is_finite(*values))
            .map(|(name, _)| format!("{name} holds an infinite or NaN value"))
    }
}

impl Target {
    fn write<W: Write + io::Seek>(&self, archive: &mut ArchiveWriter<W>, index: usize) -> io::Result<()> {
        let ((d, k), numbered) = (self.basis.shape(), |name: &str| numbered_array(name, index));
        write_matrix(archive, &numbered("basis"), &self.basis)?;
        archive.floats(&numbered("posterior_mean"), &[k, 1], &self.coordinates)?;
        archive.floats(&numbered("posterior_covariance_root"), &[1, k, k], &row_major(&self.root))?;
        archive.floats(&numbered("weights"), &[d, 1], self.weights())?;
        if let Some(Calibration { noise_sd, degrees_of_freedom }) = self.calibration {
            archive.floats(&numbered("calibrated_noise_sd"), &[1], &[noise_sd])?;
            archive.floats(&numbered("degrees_of_freedom"), &[1], &[degrees_of_freedom])?;
        }
        if let Some(Range { cloud, limits, limit_rows, .. }) = &self.range {
            archive.floats(&numbered("t2_centre"), &[k], &cloud.centre)?;
            write_matrix(archive, &numbered("t2_whitening"), &cloud.whitening)?;
            archive.floats(&numbered("limits"), &[2], limits)?;
            archive.floats(&numbered("limit_rows"), &[1], &[*limit_rows])?;
        }
        for (name, curve) in [("k_curve", &self.k_curve), ("penalty_curve", &self.penalty_curve)] {
            if let Some(Curve { names, values }) = curve {
                write_matrix(archive, &numbered(name), values)?;
                archive.texts(&numbered(&format!("{name}_columns")), names)?;
            }
        }
        // Damage to the directory can hide the last arrays, so those are ones that would be missed.
        archive.floats(&numbered("noise_sd"), &[1], &[self.sds.noise()])?;
        archive.floats(&numbered("prior_sd"), &[1], &[self.sds.prior()])
    }

    fn read(archive: &mut ArchiveReader, version: usize, index: usize, file: &str) -> Result<Target> {
        let numbered = |name: &str| numbered_array(name, index);
        let since_format_4 = |archive: &mut ArchiveReader, name: &str, before: f64| -> Result<f64> {
            Ok(if version < 4 { before } else { archive.floats(&numbered(name), &[1])?[0] })
        };
        let basis = read_matrix(archive, &numbered("basis"), file)?;
        let (d, k) = basis.shape();
        let square = |values: Vec<f64>| MatRef::from_row_major_slice(&values, k, k).to_owned();
        let root = square(archive.floats(&numbered("posterior_covariance_root"), &[1, k, k])?);
        let sds =
            Sds::new(archive.floats(&numbered("noise_sd"), &[1])?[0], archive.floats(&numbered("prior_sd"), &[1])?[0]);
        let (weights, mut calibration, mut range) = (archive.floats(&numbered("weights"), &[d, 1])?, None, None);
        if archive.has(&numbered("calibrated_noise_sd")) {
            calibration = Some(Calibration {
                noise_sd: archive.floats(&numbered("calibrated_noise_sd"), &[1])?[0],
                degrees_of_freedom: since_format_4(archive, "degrees_of_freedom", f64::INFINITY)?,
            });
        }
        if archive.has(&numbered("limits")) {
            let (centre, limits) =
                (archive.floats(&numbered("t2_centre"), &[k])?, archive.floats(&numbered("limits"), &[2])?);
            let whitening = square(archive.floats(&numbered("t2_whitening"), &[k, k])?);
            let limit_rows = since_format_4(archive, "limit_rows", ASSUMED_LIMIT_ROWS)?;
            range = Some(Range::new(Cloud { centre, whitening }, [limits[0], limits[1]], limit_rows));
        }
        let mut curve = |name: &str| {
            if !archive.has(&numbered(name)) {
                return Ok(None);
            }
            let (values, names) =
                (read_matrix(archive, &numbered(name), file)?, archive.texts(&numbered(&format!("{name}_columns")))?);
            let unnamed = || damaged(file, format!("{name}_columns does not name each column"));
            (names.len() == values.ncols()).then_some(Some(Curve { names, values })).ok_or_else(unnamed)
        };
        Ok(Target {
            k_curve: curve("k_curve")?,
            penalty_curve: curve("penalty_curve")?,
            coordinates: archive.floats(&numbered("posterior_mean"), &[k, 1])?,
            map: faer::concat![[column(&weights), product(basis.as_ref(), root.as_ref())]],
            sds: sds.map_err(|error| damaged(file, error))?,
            basis,
            root,
            calibration,
            range,
        })
    }
}

fn write_matrix<W: Write + io::Seek>(archive: &mut ArchiveWriter<W>, name: &str, matrix: &Mat<f64>) -> io::Result<()> {
    archive.floats(name, &[matrix.nrows(), matrix.ncols()], &row_major(matrix))
}

fn read_matrix(archive: &mut ArchiveReader, name: &str, file: &str) -> Result<Mat<f64>> {
    let shape = archive.shape(name)?;
    let Some(&[rows, columns]) = Some(&shape[..]).filter(|shape| !shape.contains(&0)) else {
        return Err(damaged(file, format!("{name} is not a matrix")));
    };
    Ok(MatRef::from_row_major_slice(&archive.floats(name, &shape)?, rows, columns).to_owned())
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
