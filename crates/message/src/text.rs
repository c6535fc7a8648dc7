//! Words with settings among them.

use std::cell::RefCell;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::phrases::{inert, printable};
use crate::setting::{Setting, Voice};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
enum Part {
    Words(String),
    Setting { key: String, value: Option<String> },
    ByFront { usual: Text, python: Text },
}

/// Words that differ for a caller from Python, who has arrays and functions where others have files and Rust.
pub fn by_front(usual: impl Into<Text>, python: impl Into<Text>) -> Text {
    Text(vec![Part::ByFront { usual: usual.into(), python: python.into() }])
}

/// A piece of a message. [`text!`](crate::text) makes one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct Text(Vec<Part>);

/// Older files hold messages that were worded already.
#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Worded(String),
    Parts(Vec<Part>),
}

impl From<Stored> for Text {
    fn from(stored: Stored) -> Text {
        match stored {
            Stored::Worded(words) => words.into(),
            Stored::Parts(parts) => Text(parts),
        }
    }
}

/// As `format!`, but an argument may also be a [`Setting`] or another [`Text`].
#[macro_export]
macro_rules! text {
    ($format:literal $(, $argument:expr)* $(,)?) => {{
        let builder = $crate::TextBuilder::default();
        builder.write(format_args!($format $(, builder.slot($argument))*));
        builder.finish()
    }};
}

impl Text {
    /// The text in a front's voice. It is safe to print on a terminal, and short whatever the user's files hold.
    pub fn worded(&self, voice: Voice) -> String {
        let part = |part: &Part| match part {
            Part::Words(words) => printable(words),
            // A shortened setting would not work when it is pasted.
            Part::Setting { key, value } => inert(&Setting { key, value: value.clone() }.worded(voice)),
            Part::ByFront { usual, python } => if voice == Voice::Arguments { python } else { usual }.worded(voice),
        };
        self.0.iter().map(part).collect()
    }

    /// The settings that the text mentions, in order.
    pub fn settings(&self) -> impl Iterator<Item = Setting<'_>> {
        self.0.iter().filter_map(|part| match part {
            Part::Setting { key, value } => Some(Setting { key, value: value.clone() }),
            _ => None,
        })
    }

    /// Whether the text is empty.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends `more` to the text.
    pub fn push(&mut self, more: impl Into<Text>) {
        for part in more.into().0 {
            match (self.0.last_mut(), part) {
                (Some(Part::Words(last)), Part::Words(words)) => last.push_str(&words),
                (_, part) => self.0.push(part),
            }
        }
    }
}

impl<T: fmt::Display> From<T> for Text {
    fn from(value: T) -> Text {
        let words = value.to_string();
        Text(if words.is_empty() { Vec::new() } else { vec![Part::Words(words)] })
    }
}

impl From<Setting<'_>> for Text {
    fn from(Setting { key, value }: Setting<'_>) -> Text {
        Text(vec![Part::Setting { key: key.into(), value }])
    }
}

/// The inside of [`text!`](crate::text). The formatter writes the words, and each argument adds itself in its turn.
#[doc(hidden)]
#[derive(Default)]
pub struct TextBuilder(RefCell<Text>);

impl TextBuilder {
    pub fn slot(&self, argument: impl Into<Text>) -> impl fmt::Display {
        let argument: Text = argument.into();
        fmt::from_fn(move |_| {
            self.0.borrow_mut().push(argument.clone());
            Ok(())
        })
    }

    pub fn write(mut self: &Self, arguments: fmt::Arguments<'_>) {
        // Neither the sink nor a slot can fail.
        let _ = fmt::write(&mut self, arguments);
    }

    pub fn finish(&self) -> Text {
        self.0.take()
    }
}

impl fmt::Write for &TextBuilder {
    fn write_str(&mut self, words: &str) -> fmt::Result {
        self.0.borrow_mut().push(words);
        Ok(())
    }
}

#[test]
fn settings_stay_data_inside_other_text() {
    let (file, inner) = ("a {b}.csv", text!("pass {}", crate::set("missing", "mean")));
    let outer = text!("{file}, line {}: {}, or check {}", 7, inner, crate::key("na"));
    assert_eq!(outer.worded(Voice::Flags), "a {b}.csv, line 7: pass --missing mean, or check --na");
    assert_eq!(Vec::from_iter(outer.settings().map(|setting| setting.key)), ["missing", "na"]);
}
