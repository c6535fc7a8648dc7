//! A setting that a message mentions, and the ways to spell it.

use crate::phrases::shell_word;

/// How a front spells settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    /// As on the command line: `--train-rows 1..50`.
    Flags,
    /// As in an experiment file: `train_rows = "1..50"`.
    Keys,
    /// As in a call from Python: `train_rows="1..50"`.
    Arguments,
}

/// A key of an experiment that also has a flag, and perhaps a value for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting<'a> {
    /// The key, as an experiment file spells it. Keys of `[data]` go without their table.
    pub key: &'a str,
    /// The value to give the key.
    pub value: Option<String>,
}

/// Mentions a setting by its name.
pub fn key(key: &'static str) -> Setting<'static> {
    Setting { key, value: None }
}

/// Mentions a setting with a value.
pub fn set(key: &'static str, value: impl ToString) -> Setting<'static> {
    Setting { key, value: Some(value.to_string()) }
}

impl Setting<'_> {
    /// The setting, ready to be pasted into a command or a file.
    pub fn worded(&self, voice: Voice) -> String {
        let (key, flag) = (self.key, self.key.trim_start_matches("model.").replace('_', "-"));
        match (voice, &self.value) {
            (Voice::Flags, None) => format!("--{flag}"),
            // Missing values often start with a hyphen, which would pass for another flag after a space.
            (Voice::Flags, Some(value)) if key == "na" || value.starts_with('-') => {
                format!("--{flag}={}", shell_word(value))
            }
            (Voice::Flags, Some(value)) => format!("--{flag} {}", shell_word(value)),
            (Voice::Arguments, _) => self.as_argument(),
            (Voice::Keys, None) => format!("`{key}`"),
            (Voice::Keys, Some(value)) if is_plain_integer(value) => format!("{key} = {value}"),
            (Voice::Keys, Some(value)) => format!("{key} = {}", in_quotes(value)),
        }
    }

    fn as_argument(&self) -> String {
        let name = match self.key.trim_start_matches("model.") {
            "test" => "X_test",
            "train_labels" => "y",
            "test_labels" => "y_test",
            "weights" => "sample_weight",
            "projection" => "projections",
            "calibrate" => return "calibrate=True".into(),
            "no_calibrate" => return "calibrate=False".into(),
            name => name,
        };
        match &self.value {
            None => format!("`{name}`"),
            // A whole number would be a position from 0, where these count from 1.
            Some(value) if is_plain_integer(value) && name != "drop" => format!("{name}={value}"),
            Some(value) => format!("{name}={}", in_quotes(value)),
        }
    }
}

fn in_quotes(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

fn is_plain_integer(text: &str) -> bool {
    text.parse::<i64>().is_ok_and(|number| number.to_string() == text)
}

#[test]
fn values_survive_a_shell_and_a_file() {
    for (setting, flag, entry) in [
        (key("train_rows"), "--train-rows", "`train_rows`"),
        (set("skip_rows", 2), "--skip-rows 2", "skip_rows = 2"),
        (set("drop", "007"), "--drop 007", r#"drop = "007""#),
        (set("drop", "-x"), "--drop=-x", r#"drop = "-x""#),
        (set("na", r#"it's "\""#), r#"--na='it'\''s "\"'"#, r#"na = "it's \"\\\"""#),
    ] {
        assert_eq!((setting.worded(Voice::Flags).as_str(), setting.worded(Voice::Keys).as_str()), (flag, entry));
    }
}
