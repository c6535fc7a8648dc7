//! The model file: a versioned `.npz` that `numpy.load` opens without pickle.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use subspan_formats::{ArchiveReader, ArchiveWriter, damaged};
use subspan_message::{Error, ErrorKind, Result};

use crate::columns::Columns;
use crate::options::Preprocess;
use crate::preprocessing::Preprocessing;
use crate::yardstick::Yardstick;

const FORMAT: &str = "subspan-model";
const FORMAT_VERSION: usize = 1;
const MODES: [(Preprocess, &str); 3] =
    [(Preprocess::Standardize, "standardize"), (Preprocess::Center, "center"), (Preprocess::None, "none")];

/// One fitted subspace model, with all that is needed to apply it to a new file.
///
/// For a preprocessed row x, the predictive mean is x·`weights` plus the label mean, and the predictive variance is
/// `noise_sd`² + ‖xᵀ·`basis`·S‖².
#[derive(Clone, Debug, PartialEq)]
pub struct SavedModel {
    /// The kind of projection.
    pub projection: String,
    /// The features and the target.
    pub columns: Columns,
    /// What was done to the training rows.
    pub preprocessing: Preprocessing,
    /// The dimension of the subspace.
    pub k: usize,
    /// d×k, row-major.
    pub basis: Vec<f64>,
    /// The posterior mean in the subspace, of length k.
    pub posterior_mean: Vec<f64>,
    /// S, k×k and row-major, where the posterior covariance is S·Sᵀ.
    pub covariance_root: Vec<f64>,
    /// The weights of the predictive mean, of length d.
    pub weights: Vec<f64>,
    /// σ.
    pub noise_sd: f64,
    /// λ.
    pub prior_sd: f64,
}

impl SavedModel {
    /// Refuses a path that [`save`](Self::save) would refuse, before any work is spent on the model.
    pub fn check_destination(path: &Path) -> Result<()> {
        subspan_disk::check_replaceable(path).map_err(|cause| cannot_save(path, &cause))
    }

    /// Writes the file whole or not at all, creating its folder. The same model gives the same bytes.
    pub fn save(&self, path: &Path) -> Result<()> {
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

    fn write<W: Write + io::Seek>(&self, archive: &mut ArchiveWriter<W>) -> io::Result<()> {
        let Self { columns, preprocessing, .. } = self;
        let (d, k) = (columns.width(), self.k);
        let mode = MODES.iter().find(|(mode, _)| *mode == preprocessing.mode).map_or("", |(_, name)| name);
        archive.text("format", FORMAT)?;
        archive.integer("format_version", FORMAT_VERSION)?;
        archive.text("program_version", env!("CARGO_PKG_VERSION"))?;
        archive.text("projection", &self.projection)?;
        archive.texts("feature_names", columns.feature_names().unwrap_or_default())?;
        archive.texts("target_names", columns.target_name.as_slice())?;
        archive.integer("source_width", columns.source_width)?;
        archive.integers("feature_positions", &columns.feature_positions)?;
        archive.integers("target_positions", columns.target_position.as_slice())?;
        archive.text("preprocess", mode)?;
        archive.integer("fills_missing", preprocessing.fills_missing.into())?;
        archive.texts("missing_values", &preprocessing.missing_values)?;
        archive.floats("feature_origin", &[d], &preprocessing.origin)?;
        archive.floats("feature_offset", &[d], &preprocessing.offset)?;
        archive.floats("feature_scale", &[d], &preprocessing.scale)?;
        if let Some(Yardstick { mean, sd }) = &preprocessing.extra_yardstick {
            archive.floats("feature_mean", &[d], mean)?;
            archive.floats("feature_sd", &[d], sd)?;
        }
        archive.floats("label_mean", &[1], &[preprocessing.label_mean])?;
        archive.floats("basis", &[d, k], &self.basis)?;
        archive.floats("posterior_mean", &[k, 1], &self.posterior_mean)?;
        archive.floats("posterior_covariance_root", &[1, k, k], &self.covariance_root)?;
        archive.floats("weights", &[d, 1], &self.weights)?;
        archive.floats("noise_sd", &[1], &[self.noise_sd])?;
        archive.floats("prior_sd", &[1], &[self.prior_sd])
    }

    /// Reads a model, and checks its version, its shapes and its values.
    pub fn open(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        let not_a_model = || Error::in_file(&file, " is not a subspan model").remedy("`subspan fit` makes one");
        let mut archive = ArchiveReader::open(path, &file)?.ok_or_else(not_a_model)?;
        if !archive.has("format") || archive.text("format")? != FORMAT {
            return Err(not_a_model());
        }
        match archive.integer("format_version")? {
            FORMAT_VERSION => {}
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
        let [d, k] = archive.shape("basis")?[..] else { return Err(damaged(file, "basis is not a matrix")) };
        let mode = archive.text("preprocess")?;
        let Some(&(mode, _)) = MODES.iter().find(|(_, name)| *name == mode) else {
            return Err(damaged(file, "preprocess is not standardize, center or none"));
        };
        let columns = Columns {
            feature_names: Some(archive.texts("feature_names")?).filter(|names| !names.is_empty()),
            target_name: archive.texts("target_names")?.pop(),
            source_width: archive.integer("source_width")?,
            feature_positions: archive.integers("feature_positions")?,
            target_position: archive.integers("target_positions")?.pop(),
        };
        let preprocessing = Preprocessing {
            mode,
            fills_missing: archive.integer("fills_missing")? != 0,
            missing_values: archive.texts("missing_values")?,
            origin: archive.floats("feature_origin", &[d])?,
            offset: archive.floats("feature_offset", &[d])?,
            scale: archive.floats("feature_scale", &[d])?,
            label_mean: archive.floats("label_mean", &[1])?[0],
            extra_yardstick: match archive.has("feature_sd") {
                true => Some(Yardstick {
                    mean: archive.floats("feature_mean", &[d])?,
                    sd: archive.floats("feature_sd", &[d])?,
                }),
                false => None,
            },
        };
        Ok(Self {
            projection: archive.text("projection")?,
            columns,
            preprocessing,
            k,
            basis: archive.floats("basis", &[d, k])?,
            posterior_mean: archive.floats("posterior_mean", &[k, 1])?,
            covariance_root: archive.floats("posterior_covariance_root", &[1, k, k])?,
            weights: archive.floats("weights", &[d, 1])?,
            noise_sd: archive.floats("noise_sd", &[1])?[0],
            prior_sd: archive.floats("prior_sd", &[1])?[0],
        })
    }

    /// What makes the model unusable, if anything does.
    fn flaw(&self) -> Option<String> {
        let Self { columns, preprocessing, .. } = self;
        let (d, k) = (columns.width(), self.k);
        let arrays: [(&str, &[f64], usize); 10] = [
            ("basis", &self.basis, d.saturating_mul(k)),
            ("posterior_mean", &self.posterior_mean, k),
            ("posterior_covariance_root", &self.covariance_root, k.saturating_mul(k)),
            ("weights", &self.weights, d),
            ("feature_origin", &preprocessing.origin, d),
            ("feature_offset", &preprocessing.offset, d),
            ("feature_scale", &preprocessing.scale, d),
            ("label_mean", &[preprocessing.label_mean], 1),
            ("noise_sd", &[self.noise_sd], 1),
            ("prior_sd", &[self.prior_sd], 1),
        ];
        for (name, values, length) in arrays {
            if values.len() != length || length == 0 {
                return Some(format!("{name} has {} values for d = {d} and k = {k}", values.len()));
            }
            if let Some(value) = values.iter().find(|value| !value.is_finite()) {
                return Some(format!("{name} holds {value}"));
            }
        }
        if !preprocessing.scale.iter().chain([&self.noise_sd, &self.prior_sd]).all(|&scale| scale > 0.0) {
            return Some("feature_scale, noise_sd and prior_sd are not all positive".into());
        }
        let mut positions: Vec<_> = columns.feature_positions.iter().chain(&columns.target_position).collect();
        positions.sort_unstable();
        let fits = positions.is_sorted_by(|a, b| a < b) && positions.iter().all(|&&at| at < columns.source_width);
        (!fits || columns.feature_names().is_some_and(|names| names.len() != d))
            .then(|| "its columns' names and positions do not agree".into())
    }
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
