//! `fit`.

use std::path::Path;

use anyhow::Result;
use faer::MatRef;
use subspan_io::SavedModel;
use subspan_projection::host::Registry;
use subspan_report::format_number;
use subspan_runner::{Fitting, Planner, evidence_warnings};

use super::args::Fit;
use super::bad_input;
use super::console::{note, say, warn};
use crate::library::Weights;

fn row_major(matrix: MatRef<'_, f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}

fn check_out(args: &Fit) -> Result<()> {
    let Ok(out) = args.out.canonicalize() else { return Ok(()) };
    let is_out = |path: &str| Path::new(path).canonicalize().is_ok_and(|path| path == out);
    let is_source = args
        .problem
        .sources()
        .any(|source| is_out(source) || source.rsplit_once(':').is_some_and(|(file, _)| is_out(file)));
    if is_source || out.is_dir() {
        let what = if is_source { "one of the data files" } else { "a folder" };
        return Err(bad_input(format!("--out {} is {what}; give a new file, such as model.npz", args.out.display())));
    }
    Ok(())
}

pub fn fit(args: &Fit, registry: &Registry) -> Result<()> {
    check_out(args)?;
    let k = args.k;
    let document = args.problem.document(toml::toml! { k = k }, std::slice::from_ref(&args.projection), None)?;
    let Fitting { problem, basis, evidence, columns, preprocessing, notices } =
        Planner::new(registry).fit(&document)?;
    notices.iter().for_each(|notice| note(notice));
    evidence_warnings(&evidence).iter().for_each(|warning| warn(warning));

    let weights = Weights::new(&problem, basis.as_ref())?;
    let model = SavedModel {
        projection: args.projection.clone(),
        columns,
        preprocessing,
        k: basis.ncols(),
        basis: row_major(basis.as_ref()),
        posterior_mean: weights.coordinates,
        covariance_root: row_major(weights.root.as_ref()),
        weights: weights.mean,
        noise_sd: evidence.sds.noise(),
        prior_sd: evidence.sds.prior(),
    };
    model.save(&args.out)?;
    say(&format!(
        "{}: {} with k = {} of {} features, fitted on {} rows; noise_sd = {}, prior_sd = {}",
        args.out.display(),
        model.projection,
        model.k,
        basis.nrows(),
        problem.shape(model.k).train_rows(),
        format_number(model.noise_sd),
        format_number(model.prior_sd),
    ))
}
