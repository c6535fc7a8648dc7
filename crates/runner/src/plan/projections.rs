//! From `[[projection]]` tables to projections.

use std::path::Path;

use faer::Mat;
use subspan_projection::host::{self, Fault, RESERVED_KEYS, Read, Registration, Registry, Stream};
use subspan_projection::{Declaration, Projection};
use subspan_results::{FULL_LABEL, PAPER_LABEL, ProjectionInfo, Saw};
use toml::Table;

use super::Findings;
use super::spec::{Naming, Spec};
use super::sweep::{Section, Variant};
use crate::catalogue::Kind;
use crate::document::unknown;
use crate::{Document, Error, Result};

/// One `[[projection]]`, before its options are read.
pub(crate) struct Named {
    pub info: ProjectionInfo,
    pub stream: String,
    registration: &'static Registration,
}

/// One `[[projection]]` with the options of some sweep points.
pub(crate) struct Configured {
    pub projection: Box<dyn Projection>,
    pub declaration: Declaration,
    pub stream: Stream,
    pub options: Table,
}

/// Checks each projection's kind and label, and sets its options apart.
pub(crate) fn name(document: &Document, spec: &Spec, registry: &Registry) -> Result<Vec<(Named, Section)>> {
    if spec.projection.is_empty() {
        return Err(document.error("projection", "add a [[projection]] table"));
    }
    let mut all: Vec<(Named, Section)> = Vec::new();
    for (index, table) in spec.projection.iter().enumerate() {
        let key = format!("projection.{index}");
        let naming: Naming = document.parse(&key, table.clone().into())?;
        let registration = registry
            .find(&naming.kind)
            .ok_or_else(|| document.error(&format!("{key}.kind"), unknown_kind(&naming.kind, registry)))?;
        let label_key = format!("{key}.{}", if naming.label.is_some() { "label" } else { "kind" });
        let label = naming.label.unwrap_or(naming.kind.clone());
        let is_reserved =
            label == FULL_LABEL || (label == PAPER_LABEL && spec.metrics.iter().any(|metric| metric.is_paper()));
        if !host::is_name(&label) {
            return Err(document
                .error(&label_key, "a label is a letter, then letters, digits, _ or -; put other text in `legend`"));
        } else if is_reserved {
            return Err(document.error(&label_key, format!("the label \"{label}\" is reserved; give another `label`")));
        } else if all.iter().any(|(other, _)| other.info.label == label) {
            return Err(document.error(
                &label_key,
                format!("the label \"{label}\" is repeated; give each projection its own `label`"),
            ));
        }
        let mut options = table.clone();
        options.retain(|key, _| !RESERVED_KEYS.contains(&key));
        let section =
            Section { key, name: format!("projection.{label}"), options, kind: Kind::new(&registration.schema()) };
        let (legend, stream) = (naming.legend.unwrap_or(label.clone()), naming.stream.unwrap_or(naming.kind.clone()));
        let info = ProjectionInfo { label, legend, kind: naming.kind, saw: Saw::default() };
        all.push((Named { info, stream, registration }, section));
    }
    Ok(all)
}

/// A kind with the value of an option joined to it, such as `gaussian-raw`, is told how to say that.
fn unknown_kind(kind: &str, registry: &Registry) -> String {
    let spelt_out = kind.rsplit_once('-').and_then(|(family, word)| {
        let settings = Kind::new(&registry.find(family)?.schema()).settings;
        let key = settings.into_iter().find(|setting| setting.words.iter().any(|known| known == word))?.key;
        Some(format!("unknown kind; write kind = \"{family}\" and {key} = \"{word}\""))
    });
    spelt_out.unwrap_or_else(|| unknown("kind", kind, registry.entries().iter().map(|entry| entry.kind())))
}

impl Named {
    /// Reads one variant's options and files.
    pub fn configure(
        &mut self,
        variant: &Variant<'_>,
        seed: u64,
        base: &Path,
        findings: &mut Findings,
    ) -> Result<Configured> {
        let fault = |fault| blame(variant, &self.info.label, fault);
        let configured = host::guard(|| self.registration.configure(variant.options())).map_err(fault)?;
        let host::Configured { mut projection, options } = configured.map_err(|error| variant.options_error(&error))?;
        let files = host::guard(|| projection.as_mut().files()).map_err(fault)?;
        for file in files {
            host::load(file, |path| {
                let read = subspan_data::read_matrix(path, base).map_err(|error| variant.error("", error.text()))?;
                findings.add(&read.notices, std::slice::from_ref(&read.file))?;
                Ok::<_, Error>(Mat::from_fn(read.rows, read.columns, |i, j| read.values[i * read.columns + j]))
            })?;
        }
        let declaration = host::guard(|| projection.declaration()).map_err(fault)?;
        let saw = &mut self.info.saw;
        saw.train_inputs |= host::reads(declaration, Read::TrainInputs);
        saw.labels |= host::reads(declaration, Read::Labels);
        saw.test_inputs |= host::reads(declaration, Read::TestInputs);
        saw.random |= host::is_random(declaration);
        Ok(Configured { projection, declaration, stream: Stream::of_projection(seed, &self.stream), options })
    }

    /// Its table in `experiment.toml`.
    pub fn written_out(&self, options: Table) -> Table {
        let values = [&self.info.kind, &self.info.label, &self.info.legend, &self.stream];
        RESERVED_KEYS
            .iter()
            .zip(values)
            .map(|(key, value)| (key.to_string(), value.clone().into()))
            .chain(options)
            .collect()
    }
}

/// A fault before the run, at the line that caused it.
pub(crate) fn blame(variant: &Variant<'_>, label: &str, fault: Fault) -> Error {
    match fault {
        Fault::Option { key, message } => variant.error(&key, message),
        Fault::Panicked(_) => crate::error::from_fault(label, fault),
        _ => variant.error("", format!("\"{label}\": {fault}")),
    }
}
