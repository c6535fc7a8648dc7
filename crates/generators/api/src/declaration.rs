//! What a generator says about itself.

use crate::Side;

/// A part of a problem that is made on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The training inputs X.
    TrainInputs,
    /// The test inputs X\*.
    TestInputs,
    /// The training and test labels. They are made again whenever their inputs are.
    Labels,
    /// The reference rows, if there are any.
    ReferenceInputs,
}

impl Part {
    pub(crate) const ALL: [Part; 4] = [Part::TrainInputs, Part::TestInputs, Part::Labels, Part::ReferenceInputs];

    /// The side whose inputs this part is. `None` for the labels.
    pub(crate) fn side(self) -> Option<Side> {
        Side::ALL.into_iter().find(|&side| Part::inputs(side) == self)
    }

    pub(crate) fn inputs(side: Side) -> Part {
        match side {
            Side::Train => Part::TrainInputs,
            Side::Test => Part::TestInputs,
            Side::Reference => Part::ReferenceInputs,
        }
    }
}

/// Which parts of a problem subspan may make once and share. Every part depends on any option that is not mentioned.
///
/// ```
/// # use subspan_generator::{Declaration, Part};
/// // A sweep over `delta` then draws and factorises the training rows once in each trial.
/// let declaration = Declaration::new().ignores(Part::TrainInputs, ["delta"]).ignores(Part::Labels, ["delta"]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Declaration {
    pub(crate) fixed: Vec<Part>,
    pub(crate) ignored: Vec<(Part, String)>,
    pub(crate) idle: Vec<(String, String)>,
    pub(crate) lacks_test_labels: bool,
}

impl Declaration {
    /// Every part depends on every option, and is drawn anew in each trial. The test rows have labels.
    pub fn new() -> Self {
        Self::default()
    }

    /// The `part` does not depend on these `options`, so sweep points that differ only in them share it.
    pub fn ignores<'a>(mut self, part: Part, options: impl IntoIterator<Item = &'a str>) -> Self {
        self.ignored.extend(options.into_iter().map(|option| (part, option.to_owned())));
        self
    }

    /// No part depends on `option`, given the value of the option `because_of`. A user who changes it gets a notice.
    pub fn idle(mut self, option: &str, because_of: &str) -> Self {
        self.idle.push((option.into(), because_of.into()));
        Part::ALL.into_iter().fold(self, |declaration, part| declaration.ignores(part, [option]))
    }

    /// If `is_fixed`, the `part` keeps the first trial's draws in every trial, which is much faster.
    pub fn fixed_if(mut self, part: Part, is_fixed: bool) -> Self {
        self.fixed.retain(|&other| other != part);
        self.fixed.extend(is_fixed.then_some(part));
        self
    }

    /// The test rows have no labels, and so no held-out scores.
    pub fn without_test_labels(self) -> Self {
        Declaration { lacks_test_labels: true, ..self }
    }

    pub(crate) fn is_ignored(&self, part: Part, option: &str) -> bool {
        self.ignored.iter().any(|(other, name)| *other == part && name == option)
    }
}
