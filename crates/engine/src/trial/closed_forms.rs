//! The metrics named `paper_…`.

use subspan_core::{Problem, Side};
use subspan_paper::{Error, Spectra};
use subspan_results::Metric;

use super::problem::Trial;
use super::values::MetricValues;

/// Writes each of the closed forms among `metrics` at each k, or says which one fails and why.
pub(crate) fn evaluate(
    trial: &Trial<'_>,
    metrics: &[Metric],
    scores: &mut [MetricValues],
) -> Result<(), (Metric, Error)> {
    let mut forms = metrics.iter().copied().filter(|metric| metric.is_paper()).peekable();
    let Some(&first) = forms.peek() else { return Ok(()) };
    let prepare = || {
        let spectra = trial.caches.get(&trial.nodes.spectra, || {
            Spectra::new(trial.inputs(Side::Train)?, trial.inputs(Side::Test)?, trial.sds()?, trial.mean())
        })?;
        Ok((spectra, spectra.labels(trial.labelled()?)?))
    };
    let (spectra, labels) = prepare().map_err(|error| (first, error))?;
    for metric in forms {
        for (&k, scores) in trial.ks.iter().zip(&mut *scores) {
            let value = match metric {
                Metric::PaperTheorem1 => Ok(spectra.theorem_1(k, &labels)),
                Metric::PaperEquation5 => Ok(spectra.equation_5(k)),
                Metric::PaperEquation5Mended => Ok(spectra.equation_5_mended(k)),
                Metric::PaperAppendix9 => spectra.appendix_9(k, &labels),
                _ => spectra.equation_8(k, &labels),
            };
            scores[metric] = value.map_err(|error| (metric, error))?;
        }
    }
    Ok(())
}
