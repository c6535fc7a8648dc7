//! What a projection says about itself.

/// One thing that a projection may read. Its discriminant is its bit in a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    /// The training inputs X.
    TrainInputs = 1,
    /// The training labels y.
    Labels = 2,
    /// The test inputs X\*.
    TestInputs = 4,
    /// Rows one by one, rather than their sums.
    Rows = 8,
    /// The model's settings: σ, λ and `mean`.
    Model = 16,
    /// The reference inputs.
    ReferenceInputs = 32,
}

impl Read {
    /// Everything that a projection may read.
    pub const ALL: [Read; 6] =
        [Read::TrainInputs, Read::Labels, Read::TestInputs, Read::Rows, Read::Model, Read::ReferenceInputs];

    /// The name under which a Python function declares it. The method of [`Declaration`] has `reads_` before that name.
    pub fn name(self) -> &'static str {
        match self {
            Read::TrainInputs => "train_inputs",
            Read::Labels => "labels",
            Read::TestInputs => "test_inputs",
            Read::Rows => "rows",
            Read::Model => "model",
            Read::ReferenceInputs => "reference_inputs",
        }
    }
}

/// What a projection is written in, and so how advice to its author is spelt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    #[default]
    Rust,
    Python,
}

impl Language {
    pub fn spelling_of(self, read: Read) -> String {
        match self {
            Language::Rust => format!("`reads_{}`", read.name()),
            Language::Python => format!("\"{}\" in `reads`", read.name()),
        }
    }

    pub fn how_to_declare(self, read: Read) -> String {
        match self {
            Language::Rust => format!("add `.reads_{}()` to its declaration", read.name()),
            Language::Python => format!("add \"{}\" to its `reads`", read.name()),
        }
    }

    /// How to declare randomness, and the argument to draw from.
    pub fn randomness(self) -> (&'static str, &'static str) {
        match self {
            Language::Rust => ("add `.random()` to its declaration", "random"),
            Language::Python => ("give it random=True", "rng"),
        }
    }
}

/// What a projection reads and promises. The [`View`](crate::View) refuses anything that is not declared.
///
/// ```
/// # use subspan_projection::Declaration;
/// let supervised = Declaration::new().reads_train_inputs().reads_labels().nested();
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Declaration {
    pub(crate) reads: u8,
    pub(crate) random: bool,
    pub(crate) nested: bool,
    pub(crate) made_elsewhere: bool,
    pub(crate) labels_only_for_mean: bool,
    pub(crate) language: Language,
}

impl Declaration {
    /// The declaration of a projection that reads nothing but the sizes, draws no random number, and is not nested.
    pub fn new() -> Self {
        Self::default()
    }

    fn and(self, read: Read) -> Self {
        Declaration { reads: self.reads | read as u8, ..self }
    }

    /// Lets the projection read the training inputs X.
    pub fn reads_train_inputs(self) -> Self {
        self.and(Read::TrainInputs)
    }

    /// Lets the projection read the training labels y. No projection can read the test labels.
    pub fn reads_labels(self) -> Self {
        self.and(Read::Labels)
    }

    /// Lets the projection read the training labels, and promises that it does not when the model keeps the full mean.
    /// Such a projection also suits a network, which has no labels to read.
    pub fn reads_labels_for_mean(self) -> Self {
        Declaration { labels_only_for_mean: true, ..self.reads_labels() }
    }

    /// Lets the projection read the test inputs X\*.
    pub fn reads_test_inputs(self) -> Self {
        self.and(Read::TestInputs)
    }

    /// Lets the projection read the reference inputs: unlabelled rows like those to come, which are never scored.
    pub fn reads_reference_inputs(self) -> Self {
        self.and(Read::ReferenceInputs)
    }

    /// Says that the basis was made outside subspan. Reports then say that the data behind it are unknown.
    pub fn made_elsewhere(self) -> Self {
        Declaration { made_elsewhere: true, ..self }
    }

    /// Lets the projection read its declared inputs row by row, which takes a pass over the data.
    pub fn reads_rows(self) -> Self {
        self.and(Read::Rows)
    }

    /// Lets the projection read the model's settings, such as σ and λ, directly or through the posterior.
    pub fn reads_model(self) -> Self {
        self.and(Read::Model)
    }

    /// Says that the projection draws random numbers, so that each trial gets a new basis.
    pub fn random(self) -> Self {
        Declaration { random: true, ..self }
    }

    /// Promises that the basis for k is the first k columns of the basis for any larger k. One basis then serves every
    /// k.
    pub fn nested(self) -> Self {
        self.nested_if(true)
    }

    /// As [`nested`](Self::nested) if `nested` is true, for a projection that is nested only with some options.
    pub fn nested_if(self, nested: bool) -> Self {
        Declaration { nested, ..self }
    }
}
