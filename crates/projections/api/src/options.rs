//! Declaring a projection's options.

use faer::{Mat, MatRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Declares a struct of options, each with its default.
///
/// The struct gets `Clone`, `Debug` and `Default`, and can be read from an experiment file. `subspan list` and `subspan
/// schema` show its doc comments. `kind`, `label`, `legend` and `stream` belong to subspan and cannot name an option.
///
/// ```
/// subspan_projection::options! {
///     /// One line on the projection.
///     pub struct Mine {
///         /// One line on the option.
///         rounds: usize = 3,
///     }
/// }
/// assert_eq!(Mine::default().rounds, 3);
/// ```
///
/// The macro needs the name `subspan_projection` in scope. With only `subspan` as a dependency, write `use
/// subspan::projection as subspan_projection;`.
///
/// For an option's own type, derive the re-exported [`serde`](crate::serde) and [`schemars`](crate::schemars) traits with
/// `#[serde(crate = "subspan_projection::serde")]` and `#[schemars(crate = "subspan_projection::schemars")]`.
#[macro_export]
macro_rules! options {
    (
        $(#[$($attribute:tt)*])*
        $visibility:vis struct $name:ident {
            $($(#[$($field_attribute:tt)*])* $field_visibility:vis $field:ident : $type:ty = $default:expr),* $(,)?
        }
    ) => {
        #[derive(Clone, Debug, $crate::serde::Serialize, $crate::serde::Deserialize, $crate::schemars::JsonSchema)]
        #[serde(crate = "subspan_projection::serde", default, deny_unknown_fields)]
        #[schemars(crate = "subspan_projection::schemars")]
        $(#[$($attribute)*])*
        $visibility struct $name {
            $($(#[$($field_attribute)*])* $field_visibility $field: $type,)*
        }

        impl ::core::default::Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Word {
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or \"auto\"")]
enum Choice<T> {
    Given(T),
    Word(Word),
}

/// A number, or `"auto"` (the default) for one that depends on the problem.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Auto<T>(Choice<T>);

impl<T> Default for Auto<T> {
    fn default() -> Self {
        Auto(Choice::Word(Word::Auto))
    }
}

impl<T> From<T> for Auto<T> {
    fn from(value: T) -> Self {
        Auto(Choice::Given(value))
    }
}

impl<T: Copy> Auto<T> {
    /// The number, unless it is `"auto"`.
    pub fn given(&self) -> Option<T> {
        match self.0 {
            Choice::Given(value) => Some(value),
            Choice::Word(_) => None,
        }
    }
}

/// An option that names a file of numbers. List it in [`Projection::files`](crate::Projection::files).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct MatrixFile {
    pub(crate) path: String,
    #[serde(skip)]
    pub(crate) matrix: Option<Mat<f64>>,
}

impl MatrixFile {
    /// The file's rows and columns.
    pub fn matrix(&self) -> Result<MatRef<'_, f64>> {
        let unlisted = || {
            Error::new(format!(
                "{} was not loaded: only an experiment loads files, and only those in `Projection::files`",
                self.path
            ))
        };
        self.matrix.as_ref().map(Mat::as_ref).ok_or_else(unlisted)
    }
}

/// Stands in for a file with a matrix that is in memory already, as in a test.
impl From<Mat<f64>> for MatrixFile {
    fn from(matrix: Mat<f64>) -> Self {
        MatrixFile { path: String::new(), matrix: Some(matrix) }
    }
}
