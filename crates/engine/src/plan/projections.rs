//! From `[[projection]]` tables to projections.

use subspan_data::InputRoot;
use subspan_generators::load_matrices;
use subspan_message::{Notices, Text, key, listed, text};
use subspan_projection::host::{self, Entry, Fault, Read, Stream};
use subspan_projection::{Declaration, Projection, Shape};
use subspan_results::{FULL_LABEL, Metric, PAPER_LABEL, ProjectionInfo, Saw, Style};
use toml::Table;

use super::findings::Findings;
use super::sweep::{Section, Variant};
use crate::experiment::{ProjectionSpec, read_style};
use crate::faults::projection_error;
use crate::options::{OptionList, unknown_kind};
use crate::{Error, Registry, Result};

/// One `[[projection]]`, before its options are read.
pub(crate) struct Named<'a> {
    pub info: ProjectionInfo,
    pub stream: String,
    /// The projection's style, as it was written.
    style: Table,
    entry: &'a Entry,
}

/// One `[[projection]]` with the options of some sweep points.
pub(crate) struct Configured {
    pub projection: Box<dyn Projection>,
    pub declaration: Declaration,
    pub stream: Stream,
    pub options: Table,
}

impl Configured {
    /// Refuses a problem that the projection does not suit, and passes on the projection's warnings.
    pub fn check(&self, shape: &Shape, has_reference: bool, label: &str, notices: &mut Notices) -> Result<(), Fault> {
        if host::reads(self.declaration, Read::ReferenceInputs) && !has_reference {
            return Err(Fault::Problem(subspan_core::no_reference()));
        }
        host::guard(|| self.projection.check(shape))??;
        host::check_largest_k(host::guard(|| self.projection.largest_k())?, shape.largest_k())?;
        for warning in host::guard(|| self.projection.warnings(shape))? {
            notices.warn(format!("{label}: {warning}"));
        }
        Ok(())
    }
}

/// Checks each projection's kind and label, and sets its options apart.
pub(crate) fn name<'a>(
    specs: &[ProjectionSpec],
    metrics: &[Metric],
    registry: &'a Registry,
) -> Result<Vec<(Named<'a>, Section)>> {
    if specs.is_empty() {
        return Err(Error::setting("projection", "add a [[projection]] table"));
    }
    let mut all: Vec<(Named<'a>, Section)> = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        let key = format!("projection.{index}");
        let entry = registry
            .projections
            .find(&spec.kind)
            .ok_or_else(|| Error::setting(&format!("{key}.kind"), unknown_projection(&spec.kind, registry)))?;
        let label_key = format!("{key}.{}", if spec.label.is_some() { "label" } else { "kind" });
        let label = spec.label().to_owned();
        let is_reserved =
            label == FULL_LABEL || (label == PAPER_LABEL && metrics.iter().any(|metric| metric.is_paper()));
        if !host::is_name(&label) {
            return Err(Error::setting(
                &label_key,
                "a label is a letter, then letters, digits, _ or -; put other text in `legend`",
            ));
        } else if is_reserved {
            return Err(Error::setting(&label_key, format!("the label \"{label}\" is reserved; give another `label`")));
        } else if all.iter().any(|(other, _)| other.info.label == label) {
            return Err(Error::setting(
                &label_key,
                format!("the label \"{label}\" is repeated; give each projection its own `label`"),
            ));
        }
        let ((options, style), kind) = (spec.options_and_style(&entry.schema), OptionList::new(&entry.schema));
        let section = Section { key, name: format!("projection.{label}"), options, kind };
        let legend = spec.legend.clone().unwrap_or(label.clone());
        let info = ProjectionInfo {
            label,
            legend,
            style: read_style(index, style.clone())?,
            kind: spec.kind.clone(),
            saw: Saw::default(),
            largest_k: None,
        };
        all.push((Named { info, stream: spec.stream().to_owned(), style, entry }, section));
    }
    Ok(all)
}

/// A kind with the value of an option joined to it, such as `gaussian-raw`, is told how to say that.
fn unknown_projection(kind: &str, registry: &Registry) -> Text {
    let spelt_out = kind.rsplit_once('-').and_then(|(family, word)| {
        let options = OptionList::new(&registry.projections.find(family)?.schema).options;
        let key = options.into_iter().find(|option| option.words.iter().any(|known| known == word))?.key;
        Some(text!("unknown kind; write kind = \"{family}\" and {key} = \"{word}\""))
    });
    spelt_out.unwrap_or_else(|| unknown_kind(kind, registry.projections.entries().map(|entry| entry.kind.as_str())))
}

impl Named<'_> {
    /// Reads one variant's options and files.
    pub fn configure(
        &mut self,
        variant: &Variant<'_>,
        seed: u64,
        root: &InputRoot,
        findings: &mut Findings,
    ) -> Result<Configured> {
        let fault = |fault| blame(variant, &self.info.label, fault);
        let configured = host::guard(|| self.entry.configure(variant.options())).map_err(fault)?;
        let host::Configured { plugin: mut projection, options } =
            configured.map_err(|error| variant.options_error(&error))?;
        let files = host::guard(|| projection.as_mut().files()).map_err(fault)?;
        let files = load_matrices(files, root, &mut findings.notices).map_err(|error| variant.blame("", error))?;
        findings.add(&Notices::default(), &files)?;
        let declaration = host::guard(|| projection.declaration()).map_err(fault)?;
        let saw = &mut self.info.saw;
        saw.train_inputs |= host::reads(declaration, Read::TrainInputs);
        saw.labels |= host::reads(declaration, Read::Labels);
        saw.test_inputs |= host::reads(declaration, Read::TestInputs);
        saw.reference_inputs |= host::reads(declaration, Read::ReferenceInputs);
        saw.unknown |= host::is_made_elsewhere(declaration);
        saw.random |= host::is_random(declaration);
        let own_largest = host::guard(|| projection.largest_k()).map_err(fault)?;
        self.info.largest_k = self.info.largest_k.into_iter().chain(own_largest).min();
        Ok(Configured { projection, declaration, stream: Stream::of_projection(seed, &self.stream), options })
    }

    /// The largest of the `ks` that the projection reaches at every sweep point.
    pub fn last_k(&self, ks: &[usize]) -> Option<usize> {
        ks.iter().copied().rfind(|&k| self.info.reaches(k))
    }

    /// The projection's table in `experiment.toml`.
    pub fn written_out(&self, options: Table) -> ProjectionSpec {
        let ProjectionInfo { kind, label, legend, .. } = self.info.clone();
        let [color, marker, line] = Style::KEYS.map(|key| self.style.get(key).cloned());
        ProjectionSpec {
            kind,
            label: Some(label),
            legend: Some(legend),
            color,
            marker,
            line,
            stream: Some(self.stream.clone()),
            options,
        }
    }
}

/// Warns if the data have reference rows that no projection reads.
pub(crate) fn warn_of_unread_reference(named: &[Named<'_>], notices: &mut Notices) {
    if !named.iter().any(|named| named.info.saw.reference_inputs) {
        let labels = listed(named.iter().map(|named| named.info.label.clone()));
        notices.warn(text!(
            "{} has no effect on {labels}; optimal-reference is the projection that is built on those rows",
            key("reference")
        ));
    }
}

/// A fault before the run, at the key that caused it.
pub(crate) fn blame(variant: &Variant<'_>, label: &str, fault: Fault) -> Error {
    match fault {
        Fault::Option { key, message } => variant.error(&key, message),
        Fault::Panicked(_) | Fault::Problem(_) => projection_error(label, fault),
        _ => variant.error("", format!("\"{label}\": {fault}")),
    }
}
