//! The crate's error, and the wording that messages share.

use std::collections::HashSet;
use std::fmt::Display;
use std::io;

/// A result whose error is ready to show to the user.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. Its `Display` is the whole message: the file, the place, the value and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file is missing, damaged or holds something that cannot be used.
    #[error("{0}")]
    Input(String),
    /// An option is malformed, or does not fit the files.
    #[error("{message}")]
    Option {
        /// The key in [`DataOptions`](crate::DataOptions).
        key: &'static str,
        /// The whole message.
        message: String,
    },
    /// The system failed, as with a full disk.
    #[error("{0}")]
    System(String),
}

impl Error {
    /// The key in [`DataOptions`](crate::DataOptions) that is at fault, if any.
    pub fn option(&self) -> Option<&str> {
        match self {
            Self::Option { key, .. } => Some(key),
            _ => None,
        }
    }

    /// Whether the user's files or options are at fault, rather than the system.
    pub fn is_input(&self) -> bool {
        !matches!(self, Self::System(_))
    }

    pub(crate) fn in_option(key: &'static str, message: impl Into<String>) -> Self {
        Self::Option { key, message: message.into() }
    }

    /// Blames the option `key` for an input error that names no option yet.
    pub(crate) fn blame(self, key: &'static str) -> Self {
        match self {
            Self::Input(message) => Self::Option { key, message },
            other => other,
        }
    }

    /// Adds what had been detected or left out, since a wrong guess is often the cause.
    pub(crate) fn after(mut self, notices: &[String]) -> Self {
        if let Self::Input(message) | Self::Option { message, .. } = &mut self {
            let mut seen = HashSet::new();
            message
                .extend(notices.iter().filter(|notice| seen.insert(*notice)).map(|notice| format!("\nnote: {notice}")));
        }
        self
    }

    pub(crate) fn damaged(file: &str, cause: impl Display) -> Self {
        Self::Input(format!("{file} is damaged or cut off ({cause}); save or copy it again"))
    }

    /// A failed read is the system's fault if the system reported it, and else a decoder's complaint.
    pub(crate) fn reading(file: &str, cause: io::Error) -> Self {
        match cause.raw_os_error() {
            Some(_) => Self::System(format!("cannot read {file}: {cause}")),
            None => Self::damaged(file, cause),
        }
    }

    pub(crate) fn spooling(cause: io::Error) -> Self {
        Self::System(format!(
            "cannot write a temporary file in {}: {cause}; free some space there, or set TMPDIR to another folder",
            std::env::temp_dir().display()
        ))
    }
}

/// Text from a file, in quotes, shortened, and with control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    let mut shown = String::from('"');
    for (index, character) in text.chars().take(LONGEST + 1).enumerate() {
        match character {
            _ if index == LONGEST => shown.push('…'),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown + "\""
}

/// Items joined by commas. Of a very long list, the first ones and the last.
pub(crate) fn listed(items: impl IntoIterator<Item = String>) -> String {
    const LONGEST: usize = 40;
    let items: Vec<String> = items.into_iter().collect();
    match items.last() {
        Some(last) if items.len() > LONGEST => {
            format!("{}, … {last} ({} in all)", items[..LONGEST / 2].join(", "), items.len())
        }
        _ => items.join(", "),
    }
}

/// "1 row", "2 rows".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` as one word of a shell command.
pub(crate) fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-.,".contains(c)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
