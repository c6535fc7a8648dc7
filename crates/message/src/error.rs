//! The one error of the workspace: a kind, a place, a problem and a remedy.

use std::fmt;
use std::path::Path;

use crate::code::Code;
use crate::notices::Notices;
use crate::setting::Voice;
use crate::text;
use crate::text::Text;

/// A value, or why there is none.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The data, or a stored file, are missing, damaged or unusable.
    Data,
    /// A setting is malformed, or does not suit the data.
    Setting,
    /// The evidence has nothing to choose the sds from.
    NoEvidence,
    /// A quantity is beyond what 64-bit floats can hold or resolve.
    Numerical,
    /// A projection failed, or broke one of its promises.
    Projection,
    /// The system failed, as with a full disk.
    System,
    /// The caller asked the work to stop.
    Interrupted,
    /// A generator of data failed, or broke one of its promises.
    Generator,
}

impl ErrorKind {
    /// Whether the user can mend this by changing the data or the settings.
    pub fn is_input(self) -> bool {
        matches!(self, ErrorKind::Data | ErrorKind::Setting | ErrorKind::NoEvidence | ErrorKind::Numerical)
    }
}

/// Where an error is, as far as that is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The setting at fault, as a dotted path in which a list's items count from 0, such as `projection.1.scale`.
    pub key: Option<String>,
    /// That setting's value, as TOML spells it.
    pub value: Option<String>,
    /// A data file, as the user named it.
    pub file: Option<String>,
    /// A line or row of that file, from 1.
    pub line: Option<u64>,
    /// A column of that file: its name, or its number from 1.
    pub column: Option<String>,
}

/// Why something failed. Errors are cloned because lazy values hand one failure to every caller.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    code: Option<Code>,
    place: Place,
    /// What is wrong. It names the file and the cell, if there are any, but not the key.
    problem: Text,
    remedy: Text,
    /// What follows the remedy, such as the sweep point or what had been detected before.
    context: Text,
}

impl Error {
    /// An error with no place and no remedy yet.
    pub fn new(kind: ErrorKind, problem: impl Into<Text>) -> Error {
        let (code, place, remedy, context) = Default::default();
        Error(Box::new(Details { kind, code, place, problem: problem.into(), remedy, context }))
    }

    /// The data are at fault.
    pub fn data(problem: impl Into<Text>) -> Error {
        Error::new(ErrorKind::Data, problem)
    }

    /// A file is at fault. `problem` goes on from its name, as in " has no rows" or ": the labels are constant".
    pub fn in_file(file: &str, problem: impl Into<Text>) -> Error {
        let mut error = Error::data(text!("{file}{}", problem));
        error.0.place.file = Some(file.to_owned());
        error
    }

    /// The setting `key` is at fault.
    pub fn setting(key: &str, problem: impl Into<Text>) -> Error {
        Error::new(ErrorKind::Setting, problem).blaming(key)
    }

    /// The system refused to do `action` to `path`.
    pub fn io(action: &str, path: &Path, cause: &std::io::Error) -> Error {
        Error::new(ErrorKind::System, format!("cannot {action} {}: {cause}", path.display()))
    }

    /// Adds what the user can do about the problem.
    #[must_use]
    pub fn remedy(mut self, remedy: impl Into<Text>) -> Error {
        self.0.remedy = remedy.into();
        self
    }

    /// Names the setting at fault, unless one is named already or the system is at fault.
    #[must_use]
    pub fn blaming(mut self, key: &str) -> Error {
        if self.0.place.key.is_none() && self.is_input() {
            self.0.place.key = Some(key.to_owned());
        }
        self
    }

    /// Changes the error's place.
    #[must_use]
    pub fn placed(mut self, change: impl FnOnce(&mut Place)) -> Error {
        change(&mut self.0.place);
        self
    }

    /// Changes the error's kind.
    #[must_use]
    pub fn of_kind(mut self, kind: ErrorKind) -> Error {
        self.0.kind = kind;
        self
    }

    /// Gives the error the code of its cause.
    #[must_use]
    pub fn coded(mut self, code: impl Into<Option<Code>>) -> Error {
        self.0.code = code.into();
        self
    }

    /// Puts words before the problem.
    #[must_use]
    pub fn preceded_by(mut self, words: impl Into<Text>) -> Error {
        self.0.problem = text!("{}{}", words, std::mem::take(&mut self.0.problem));
        self
    }

    /// Puts words at the very end.
    #[must_use]
    pub fn followed_by(mut self, words: impl Into<Text>) -> Error {
        self.0.context.push(words);
        self
    }

    /// Adds what had been detected or left out before the error, since a wrong guess is often the cause.
    #[must_use]
    pub fn after(self, notices: &Notices) -> Error {
        let relevant = if self.is_input() { &notices[..] } else { &[] };
        relevant.iter().fold(self, |error, notice| error.followed_by(text!("\nnote: {}", notice.text.clone())))
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the user can mend this by changing the data or the settings.
    pub fn is_input(&self) -> bool {
        self.0.kind.is_input()
    }

    /// The code of the error's cause, if it has one.
    pub fn code(&self) -> Option<Code> {
        self.0.code
    }

    /// Where the error is.
    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// What the user can do about the problem. It is empty if the problem says all that is known.
    pub fn advice(&self) -> &Text {
        &self.0.remedy
    }

    /// The problem, the remedy, and what follows them.
    pub fn parts(&self) -> [&Text; 3] {
        [&self.0.problem, &self.0.remedy, &self.0.context]
    }

    /// The whole message, but for the key: only a front knows where the user set that.
    pub fn text(&self) -> Text {
        let Details { problem, remedy, context, .. } = (*self.0).clone();
        let joint = if remedy.is_empty() || problem.is_empty() { "" } else { "; " };
        text!("{}{joint}{}{}", problem, remedy, context)
    }

    /// [`text`](Self::text), in a front's voice.
    pub fn worded(&self, voice: Voice) -> String {
        self.text().worded(voice)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.worded(Voice::Keys))
    }
}

impl std::error::Error for Error {}
