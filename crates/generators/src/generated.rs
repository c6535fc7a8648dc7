//! A generator, as the engine's supplier of problems.

use subspan_core::{Dataset, Result};
use subspan_generator::host::Checked;
use subspan_generator::{Part, Side as OwnSide};
use subspan_message::{Error, ErrorKind};
use subspan_projection::host::Fault;

use crate::{Draws, Origin, Side, Sizes, Supplier};

pub(crate) struct Generated {
    kind: String,
    generator: Checked,
    /// The origins of the training inputs, the test inputs, the reference inputs and the labels.
    origins: [Origin; 4],
}

/// The error for a fault of the generator of this `kind`.
pub(crate) fn generator_error(kind: &str, fault: Fault) -> Error {
    match fault {
        Fault::Problem(error) if error.kind() == ErrorKind::Generator => {
            error.preceded_by(format!("generator \"{kind}\": "))
        }
        Fault::Problem(error) => error,
        Fault::Option { key, message } => Error::setting(&key, message),
        _ => Error::new(ErrorKind::Generator, format!("generator \"{kind}\": {fault}")),
    }
}

fn own_side(side: Side) -> OwnSide {
    match side {
        Side::Train => OwnSide::Train,
        Side::Test => OwnSide::Test,
        Side::Reference => OwnSide::Reference,
    }
}

impl Generated {
    pub fn new(kind: &str, generator: Checked) -> Generated {
        let origin = |part| Origin {
            key: blake3::hash(generator.key(part).as_bytes()).to_string(),
            varies: generator.varies(part),
        };
        Generated {
            kind: kind.into(),
            origins: [Part::TrainInputs, Part::TestInputs, Part::ReferenceInputs, Part::Labels].map(origin),
            generator,
        }
    }

    fn blame(&self, fault: Fault) -> Error {
        match fault {
            Fault::Option { .. } => Error::new(ErrorKind::Setting, format!("data.{fault}")),
            _ => generator_error(&self.kind, fault),
        }
    }

    /// Values that are not finite most often come from extreme options.
    fn unusable(&self, error: Error) -> Error {
        error.preceded_by(format!("generator \"{}\": ", self.kind)).placed(|place| place.file = Some(self.kind.clone()))
    }
}

impl Supplier for Generated {
    fn sizes(&self) -> Sizes {
        let sizes = self.generator.sizes;
        Sizes { n: sizes.rows(OwnSide::Train), m: sizes.rows(OwnSide::Test), d: sizes.features() }
    }

    fn reference_rows(&self) -> usize {
        self.generator.sizes.rows(OwnSide::Reference)
    }

    fn inputs_origin(&self, side: Side) -> Origin {
        self.origins[side as usize].clone()
    }

    fn labels_origin(&self, side: Side) -> Option<Origin> {
        self.generator.has_labels(own_side(side)).then(|| self.origins[3].clone())
    }

    fn inputs(&self, side: Side, draws: &Draws) -> Result<Dataset> {
        if self.generator.sizes.rows(own_side(side)) == 0 {
            return Err(subspan_core::no_reference());
        }
        let inputs = self.generator.inputs(own_side(side), draws).map_err(|fault| self.blame(fault))?;
        Dataset::new(inputs).map_err(|error| self.unusable(error))
    }

    fn labelled(&self, side: Side, inputs: &Dataset, draws: &Draws) -> Result<Dataset> {
        let side = own_side(side);
        let Some(rows) = inputs.held().filter(|_| self.generator.has_labels(side)) else { return Ok(inputs.clone()) };
        let labels = self.generator.labels(side, rows, draws).map_err(|fault| self.blame(fault))?;
        inputs.with_labels(labels).map_err(|error| self.unusable(error))
    }
}
