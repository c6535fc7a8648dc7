//! What the user should know, though the work goes on.

use crate::code::Code;
use crate::text::Text;

/// Something that was detected, left out or stood in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Whether the numbers may be wrong because of what the notice says. Warnings are stored with the results.
    pub is_warning: bool,
    /// The code of the notice's cause, if it has one.
    pub code: Option<Code>,
    /// What to say.
    pub text: Text,
}

/// Notices in the order that they came up, without repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notices(Vec<Notice>);

impl Notices {
    /// Adds a plain note.
    pub fn note(&mut self, text: impl Into<Text>) {
        self.add(Notice { is_warning: false, code: None, text: text.into() });
    }

    /// Adds a note with the code of its cause.
    pub fn note_as(&mut self, code: Code, text: impl Into<Text>) {
        self.add(Notice { is_warning: false, code: Some(code), text: text.into() });
    }

    /// Adds a warning.
    pub fn warn(&mut self, text: impl Into<Text>) {
        self.add(Notice { is_warning: true, code: None, text: text.into() });
    }

    /// Adds a warning with the code of its cause.
    pub fn warn_as(&mut self, code: Code, text: impl Into<Text>) {
        self.add(Notice { is_warning: true, code: Some(code), text: text.into() });
    }

    /// Adds the notices in `more` that are new.
    pub fn join(&mut self, more: &Notices) {
        more.iter().for_each(|notice| self.add(notice.clone()));
    }

    /// Puts some words before each notice.
    #[must_use]
    pub fn preceded_by(mut self, words: &str) -> Notices {
        self.0.iter_mut().for_each(|notice| notice.text = crate::text!("{words}{}", notice.text.clone()));
        self
    }

    fn add(&mut self, notice: Notice) {
        if !self.0.contains(&notice) {
            self.0.push(notice);
        }
    }

    /// The warnings alone.
    pub fn warnings(&self) -> impl Iterator<Item = &Text> {
        self.iter().filter(|notice| notice.is_warning).map(|notice| &notice.text)
    }

    /// Keeps the notices that pass the test.
    pub fn retain(&mut self, keep: impl FnMut(&Notice) -> bool) {
        self.0.retain(keep);
    }
}

impl std::ops::Deref for Notices {
    type Target = [Notice];

    fn deref(&self) -> &[Notice] {
        &self.0
    }
}
