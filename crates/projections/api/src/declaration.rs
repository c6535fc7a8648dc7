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
    pub(crate) const ALL: [Read; 6] =
        [Read::TrainInputs, Read::Labels, Read::TestInputs, Read::Rows, Read::Model, Read::ReferenceInputs];

    /// The method of [`Declaration`] that allows it.
    pub(crate) fn method(self) -> &'static str {
        match self {
            Read::TrainInputs => "reads_train_inputs",
            Read::Labels => "reads_labels",
            Read::TestInputs => "reads_test_inputs",
            Read::Rows => "reads_rows",
            Read::Model => "reads_model",
            Read::ReferenceInputs => "reads_reference_inputs",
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
