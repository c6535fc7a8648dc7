//! From a `[data]` table to its supplier of problems.

use std::sync::Arc;

use faer::Mat;
use subspan_data::{Checksum, DataOptions, InputRoot};
use subspan_generator::MatrixFile;
use subspan_generator::host::{Checked, Entry, GENERATORS, Registry};
use subspan_message::{Error, ErrorKind, Notices};
use subspan_projection::host::{self, OptionsError};
use toml::Table;

use crate::generated::{Generated, generator_error};
use crate::{Draws, Supplier, files};

/// The kind of data that is read, and not generated.
pub const FILES: &str = "files";

/// The built-in generators, and any others that the program links.
pub fn built_in() -> Result<Registry, Error> {
    Registry::new(&GENERATORS, &[env!("CARGO_CRATE_NAME")]).map_err(|error| Error::new(ErrorKind::Generator, error))
}

/// A supplier, and what making it brought to light.
pub struct Built {
    /// The supplier.
    pub supplier: Arc<dyn Supplier>,
    /// The supplier's options, with every default filled in.
    pub options: Table,
    /// What was detected in the supplier's files, or left out.
    pub notices: Notices,
    /// The options that the supplier does not use, each with a notice if it was changed from its default.
    pub idle: Vec<(String, Option<String>)>,
    /// The checksums of the files that were read.
    pub files: Vec<Checksum>,
}

/// Checks a kind's options, and reads any files that they name, starting from `root`.
///
/// Options that do not fit their type are the outer error.
pub fn build(
    kind: &str,
    given: Table,
    weighting: subspan_data::Weighting,
    registry: &Registry,
    root: &InputRoot,
    draws: &Draws,
) -> Result<Result<Built, Error>, OptionsError> {
    let Some(entry) = registry.find(kind).filter(|_| kind != FILES) else {
        let data: DataOptions = host::read_options(given.clone())?;
        let options = Table::try_from(&data).unwrap_or(given);
        return Ok(files::load(&data, weighting, root, draws).and_then(|loaded| {
            let supplier = files::supplier(&loaded, &data)?.into();
            Ok(Built { supplier, options, notices: loaded.notices, idle: Vec::new(), files: loaded.files })
        }));
    };
    match host::guard(|| entry.configure(given)) {
        Ok(configured) => Ok(generated(entry, configured?, root)),
        Err(fault) => Ok(Err(generator_error(kind, fault))),
    }
}

/// Loads the files that a plugin's options name.
pub fn load_matrices(
    files: Vec<&mut MatrixFile>,
    root: &InputRoot,
    notices: &mut Notices,
) -> Result<Vec<Checksum>, Error> {
    let mut checksums = Vec::new();
    for file in files {
        host::load(file, |path| {
            let read = subspan_data::read_matrix(path, root)?;
            notices.join(&read.notices);
            checksums.push(read.file);
            Ok::<_, Error>(Mat::from_fn(read.rows, read.columns, |i, j| read.values[i * read.columns + j]))
        })?;
    }
    Ok(checksums)
}

fn generated(
    entry: &Entry,
    mut configured: subspan_generator::host::Configured,
    root: &InputRoot,
) -> Result<Built, Error> {
    let (mut notices, blame) = (Notices::default(), |fault| generator_error(&entry.kind, fault));
    let files = load_matrices(host::guard(|| configured.plugin.files()).map_err(blame)?, root, &mut notices)?;
    let generator = Checked::new(configured).map_err(blame)?;
    let idle = |(option, cause): &(String, String)| {
        let usual = entry
            .schema
            .pointer(&format!("/properties/{option}/default"))
            .and_then(|usual| toml::Value::try_from(usual).ok());
        let is_changed = generator.options.get(option) != usual.as_ref();
        (option.clone(), is_changed.then(|| format!("data.{option} has no effect with this data.{cause}")))
    };
    let (idle, options) = (generator.idle().iter().map(idle).collect(), generator.options.clone());
    Ok(Built { supplier: Arc::new(Generated::new(&entry.kind, generator)), options, notices, idle, files })
}

#[test]
fn the_built_in_generators_conform() {
    let registry = built_in().unwrap();
    for (kind, options) in [
        ("identity-delta", "delta = 2"),
        ("shifted", "delta = 2"),
        ("shifted", "delta = 1\nshift = 'noise'\nalong = 'random'\nredraw = false"),
        ("shifted", "delta = 1\nspectrum = [2, 1, 0]\ncorrelation = 0.5\nfeatures = 'student-t'"),
        ("noisy-labels", "noise = 'outliers'"),
        ("noisy-labels", "design = 'shifted'\ndelta = 1"),
        ("inline", "x_train = [[1, 2]]\ny_train = [3]\nx_test = [[4, 5]]"),
    ] {
        subspan_generator::conformance::check_kind(registry.find(kind).unwrap(), options.parse().unwrap()).unwrap();
    }
}
