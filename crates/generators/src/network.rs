//! A linearised network, as the engine's supplier of problems.

use std::sync::Arc;

use subspan_core::{Dataset, Likelihood, Result};

use crate::{Built, Draws, Holding, Origin, Side, Sizes, Supplier};

/// The rows that differentiating a network gave. Their labels are residuals, which are 0 for the training rows.
#[derive(Clone, Debug)]
pub struct Network {
    /// How its outputs give its labels.
    pub likelihood: Likelihood,
    /// The training rows.
    pub train: Dataset,
    /// The test rows.
    pub test: Dataset,
    /// The reference rows.
    pub reference: Option<Dataset>,
}

impl Network {
    /// It has no options and no files.
    pub fn built(&self) -> Built {
        let (options, notices, idle, files) = Default::default();
        Built { supplier: Arc::new(self.clone()), options, notices, idle, files }
    }
}

impl Supplier for Network {
    fn sizes(&self) -> Sizes {
        Sizes { n: self.train.count(), m: self.test.count(), d: self.train.width() }
    }

    fn inputs_origin(&self, _: Side) -> Origin {
        Origin::default()
    }

    fn labels_origin(&self, side: Side) -> Option<Origin> {
        let has_classes = self.test.examples().is_some_and(|examples| examples.classes.is_some());
        (side == Side::Train || (side == Side::Test && (self.test.has_labels() || has_classes))).then(Origin::default)
    }

    fn inputs(&self, side: Side, _: &Draws) -> Result<Dataset> {
        match side {
            Side::Train => Ok(self.train.clone()),
            Side::Test => Ok(self.test.clone()),
            Side::Reference => self.reference.clone().ok_or_else(subspan_core::no_reference),
        }
    }

    fn holding(&self) -> Holding {
        Holding::Elsewhere
    }

    fn reference_rows(&self) -> usize {
        self.reference.as_ref().map_or(0, Dataset::count)
    }

    fn likelihood(&self) -> Option<Likelihood> {
        Some(self.likelihood)
    }
}
