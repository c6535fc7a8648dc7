//! The side of the interface that subspan itself uses to call generators. It is internal, and may change.

use faer::{Mat, MatRef};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use subspan_projection::host::{self, Fault, OptionsError, Plugin, guard, inline_schema};
use toml::Table;

use crate::{Declaration, Draws, Generator, Part, Side, Sizes};

/// One linked kind of generator.
pub type Registration = host::Registration<dyn Generator>;
/// One kind of generator.
pub type Entry = host::Entry<dyn Generator>;
/// The generators of a program.
pub type Registry = host::Registry<dyn Generator>;
/// A generator made from options.
pub type Configured = host::Configured<dyn Generator>;

impl Plugin for dyn Generator {
    const NOUN: &'static str = "generator";
    const RESERVED_KEYS: &'static [&'static str] = &["kind"];
}

/// Every `register!` in the program, in no fixed order.
#[linkme::distributed_slice]
pub static GENERATORS: [Registration];

/// The registration that `register!` links.
pub const fn registration<G>(kind: &'static str, module: &'static str) -> Registration
where
    G: Generator + Serialize + DeserializeOwned + JsonSchema + 'static,
{
    Registration { kind, module, configure: configure::<G>, schema: inline_schema::<G> }
}

/// The generator of a type with these options.
pub fn configure<G: Generator + Serialize + DeserializeOwned + 'static>(
    given: Table,
) -> Result<Configured, OptionsError> {
    let mut generator: G = host::read_options(given.clone())?;
    generator.complete();
    // What was given counts even if the type does not write it out again.
    let mut options = Table::try_from(&generator).unwrap_or_default();
    given.into_iter().for_each(|(key, value)| _ = options.entry(key).or_insert(value));
    Ok(Configured { options, plugin: Box::new(generator) })
}

/// A generator whose options passed its check. Everything that it makes is checked too.
pub struct Checked {
    generator: Box<dyn Generator>,
    /// The options, with every default filled in.
    pub options: Table,
    /// The sizes of its problems.
    pub sizes: Sizes,
    pub(crate) declaration: Declaration,
}

impl Checked {
    /// Checks a generator, whose files must be loaded already.
    pub fn new(Configured { plugin: generator, options }: Configured) -> Result<Checked, Fault> {
        let sizes = guard(|| generator.sizes())??;
        let Sizes { train_rows: n, test_rows: m, features: d, .. } = sizes;
        if [n, m, d].contains(&0) {
            return Err(Fault::Failed(format!("it has n = {n}, m = {m} and d = {d}, but each must be at least 1")));
        }
        Ok(Checked { declaration: guard(|| generator.declaration())?, generator, options, sizes })
    }

    /// Equal for two generators of one kind only if they give the same `part` from the same draws and inputs.
    pub fn key(&self, part: Part) -> String {
        let counted = self.options.iter().filter(|(option, _)| !self.declaration.is_ignored(part, option));
        let rows = part.side().map(|side| self.sizes.rows(side));
        format!("{rows:?} {} {:?}", self.sizes.features, Vec::from_iter(counted))
    }

    /// Whether the `part` is drawn anew in each trial.
    pub fn varies(&self, part: Part) -> bool {
        !self.declaration.fixed.contains(&part)
    }

    /// Whether a side has labels.
    pub fn has_labels(&self, side: Side) -> bool {
        side == Side::Train || (side == Side::Test && !self.declaration.lacks_test_labels)
    }

    /// The options that the generator does not use, each with the option whose value makes it unused.
    pub fn idle(&self) -> &[(String, String)] {
        &self.declaration.idle
    }

    fn draws(&self, part: Part, draws: &Draws) -> Draws {
        if self.varies(part) { *draws } else { draws.in_first_trial() }
    }

    /// A side's inputs, in the right shape.
    pub fn inputs(&self, side: Side, draws: &Draws) -> Result<Mat<f64>, Fault> {
        let inputs = guard(|| self.generator.inputs(side, &self.draws(Part::inputs(side), draws)))??;
        let (got, expected) = (inputs.shape(), (self.sizes.rows(side), self.sizes.features));
        if got != expected {
            let (got, expected) = (format!("{}×{}", got.0, got.1), format!("{}×{}", expected.0, expected.1));
            return Err(Fault::Size(format!(
                "it returned {got} {} inputs, where its sizes say {expected}",
                called(side)
            )));
        }
        Ok(inputs)
    }

    /// A label for each row of `inputs`.
    pub fn labels(&self, side: Side, inputs: MatRef<'_, f64>, draws: &Draws) -> Result<Vec<f64>, Fault> {
        let labels = guard(|| self.generator.labels(side, inputs, &self.draws(Part::Labels, draws)))??;
        if labels.len() != inputs.nrows() {
            return Err(Fault::Size(format!(
                "it returned {} labels for {} {} rows",
                labels.len(),
                inputs.nrows(),
                called(side)
            )));
        }
        Ok(labels)
    }
}

pub(crate) fn called(side: Side) -> &'static str {
    match side {
        Side::Train => "training",
        Side::Test => "test",
        Side::Reference => "reference",
    }
}
