//! What a message is about, for code that must tell one from another.

/// The cause of an error or a notice. A cause gets its code once some caller acts on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Code {
    /// A feature or a label has no value.
    MissingValue,
    /// A row has a level that training never saw.
    UnseenLevel,
    /// Far more rows to predict are outside a model's limits than chance allows.
    RowsOutside,
    /// A target holds text, such as the names of classes.
    TargetOfText,
    /// A table's columns could not be matched by name, and were taken in their order.
    MatchedByPosition,
    /// A user's own function raised the exception that the front keeps under this number.
    Raised(usize),
    /// A folder holds no results that can be read.
    NoResults,
    /// A run cannot write its results there, though another folder would do.
    FolderUnfit,
}
