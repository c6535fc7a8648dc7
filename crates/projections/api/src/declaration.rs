//! What a projection says about itself.

/// One thing that a projection may read. Its discriminant is its bit in a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    /// X.
    TrainInputs = 1,
    /// y.
    Labels = 2,
    /// X\*.
    TestInputs = 4,
    /// Rows one by one, rather than their sums.
    Rows = 8,
    /// σ, λ and `mean`.
    Model = 16,
    /// The reference inputs.
    ReferenceInputs = 32,
}

impl Read {
    /// Every one.
    pub const ALL: [Read; 6] =
        [Read::TrainInputs, Read::Labels, Read::TestInputs, Read::Rows, Read::Model, Read::ReferenceInputs];

    /// As a Python function declares it. The method of [`Declaration`] has `reads_` before it.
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
    /// Reads nothing but the sizes, draws no random number, and is not nested.
    pub fn new() -> Self {
        Self::default()
    }

    fn and(self, read: Read) -> Self {
        Declaration { reads: self.reads | read as u8, ..self }
    }

    /// It reads the training inputs X.
    pub fn reads_train_inputs(self) -> Self {
        self.and(Read::TrainInputs)
    }

    /// It reads the training labels y. No projection can read the test labels.
    pub fn reads_labels(self) -> Self {
        self.and(Read::Labels)
    }

    /// It reads the training labels, but not when the model keeps the full mean. So it also suits a network.
    pub fn reads_labels_for_mean(self) -> Self {
        Declaration { labels_only_for_mean: true, ..self.reads_labels() }
    }

    /// It reads the test inputs X\*.
    pub fn reads_test_inputs(self) -> Self {
        self.and(Read::TestInputs)
    }

    /// It reads the reference inputs: unlabelled rows like those to come, which are never scored.
    pub fn reads_reference_inputs(self) -> Self {
        self.and(Read::ReferenceInputs)
    }

    /// Its basis was made outside subspan, so reports say that what it saw is unknown.
    pub fn made_elsewhere(self) -> Self {
        Declaration { made_elsewhere: true, ..self }
    }

    /// It reads the raw rows of those inputs, which takes a pass over the data.
    pub fn reads_rows(self) -> Self {
        self.and(Read::Rows)
    }

    /// It reads the model's settings, such as σ and λ, directly or through the posterior.
    pub fn reads_model(self) -> Self {
        self.and(Read::Model)
    }

    /// It draws random numbers, so each trial gets a new basis.
    pub fn random(self) -> Self {
        Declaration { random: true, ..self }
    }

    /// Its basis for k is the first k columns of its basis for any larger k, so one basis gives a whole curve.
    pub fn nested(self) -> Self {
        self.nested_if(true)
    }

    /// [`nested`](Self::nested), for options that allow it.
    pub fn nested_if(self, nested: bool) -> Self {
        Declaration { nested, ..self }
    }
}
