//! Settings, which the package hands over as JSON, as the engine's TOML tables and experiments.

use subspan_engine::{Experiment, ProjectionSpec, Registry};
use subspan_message::{Error, ErrorKind, Result};
use toml::Table;

use crate::table::{NamedTables, input_root};

/// The TOML table for the JSON of a Python dict.
pub fn parse_table(json: &str) -> Result<Table> {
    serde_json::from_str(json)
        .map_err(|error| Error::new(ErrorKind::Setting, format!("a setting is unusable: {error}")))
}

pub fn to_json(table: &Table) -> String {
    serde_json::to_string(table).unwrap_or_default()
}

/// The projection that `given` names, with an alias replaced by its kind and options. The options of `given` prevail.
pub fn resolved(given: ProjectionSpec, registry: &Registry) -> Result<ProjectionSpec> {
    let named = ProjectionSpec::named(&given.kind, registry)
        .map_err(|error| error.preceded_by(format!("projection \"{}\": ", given.kind)))?;
    let options = named.options.into_iter().chain(given.options).collect();
    Ok(ProjectionSpec { kind: named.kind, label: given.label.or(named.label), options, ..given })
}

/// The experiment with the JSON `keys`, whose data are the user's `tables`.
pub fn experiment_on_tables(keys: &str, tables: &NamedTables<'_>, registry: &Registry) -> Result<Experiment> {
    let mut experiment = Experiment::from_table(parse_table(keys)?)?;
    let named = std::mem::take(&mut experiment.projection).into_iter().map(|spec| resolved(spec, registry));
    Ok(Experiment { projection: named.collect::<Result<_>>()?, root: input_root(tables), ..experiment })
}
