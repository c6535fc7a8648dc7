//! The options of a kind of projection or data, read from their own type, and what to say when they do not fit it.

use serde_json::Value;
use subspan_message::{Text, by_front, choices, text};
use subspan_projection::host::OptionsError;

/// One option of a kind.
#[derive(Clone, Debug)]
pub struct OptionInfo {
    /// Its key.
    pub key: String,
    /// Its default as TOML spells it, if it has one.
    pub default: Option<String>,
    /// The words that it takes, if any.
    pub words: Vec<String>,
    /// Its doc comment.
    pub description: String,
    /// Whether it takes whole numbers but no others.
    pub is_integer: bool,
    /// Whether it takes any text, and not only its `words`.
    pub takes_text: bool,
    /// Whether it takes a number.
    pub takes_number: bool,
    /// Whether it takes a list.
    pub takes_list: bool,
}

/// The options of one kind of projection or data, or of one table of an experiment.
#[derive(Clone, Debug)]
pub struct OptionList {
    /// Its doc comment.
    pub description: String,
    /// Its options.
    pub options: Vec<OptionInfo>,
}

impl OptionList {
    /// From the schema of its options.
    pub fn new(schema: &schemars::Schema) -> OptionList {
        let option = |(key, schema): (&String, &Value)| {
            let (types, words) = (strings(schema, &["type"]), strings(schema, &["enum", "const"]));
            let takes = |wanted: &str| types.iter().any(|name| name == wanted);
            OptionInfo {
                key: key.clone(),
                default: schema.get("default").filter(|default| !default.is_null()).map(Value::to_string),

                description: description(schema),
                is_integer: takes("integer") && !takes("number"),
                takes_text: takes("string") && words.is_empty(),
                takes_number: takes("integer") || takes("number"),
                takes_list: takes("array"),
                words,
            }
        };
        let options = schema.get("properties").and_then(Value::as_object).into_iter().flatten().map(option).collect();
        OptionList { description: description(schema.as_value()), options }
    }

    /// Of a type.
    pub fn of<T: schemars::JsonSchema>() -> OptionList {
        OptionList::new(&subspan_projection::host::inline_schema::<T>())
    }

    /// The option with this key.
    pub fn find(&self, key: &str) -> Option<&OptionInfo> {
        self.options.iter().find(|option| option.key == key)
    }
}

fn description(schema: &Value) -> String {
    schema.get("description").and_then(Value::as_str).unwrap_or_default().replace('\n', " ")
}

/// The strings under some keywords, in a schema and in each of its alternatives.
fn strings(schema: &Value, keywords: &[&str]) -> Vec<String> {
    let items = |keyword: &str| match schema.get(keyword) {
        Some(Value::Array(items)) => &items[..],
        one => one.map_or(&[][..], std::slice::from_ref),
    };
    let direct = keywords.iter().flat_map(|keyword| items(keyword)).filter_map(|item| item.as_str().map(String::from));
    direct
        .chain(["anyOf", "oneOf", "allOf"].into_iter().flat_map(items).flat_map(|inner| strings(inner, keywords)))
        .collect()
}

/// The dotted path of `child` within `parent`.
pub fn join(parent: &str, child: &str) -> String {
    if parent.is_empty() || child.is_empty() { format!("{parent}{child}") } else { format!("{parent}.{child}") }
}

/// That `word` is no known `what`, with the nearest of the `known` and their list.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let remedy = if known.is_empty() { "there are none here, so remove it".into() } else { choices(word, &known) };
    format!("unknown {what}; {remedy}")
}

/// The same for a projection's or a generator's kind, which may be a user's own that is not loaded.
pub(crate) fn unknown_kind<'a>(kind: &str, known: impl IntoIterator<Item = &'a str>) -> Text {
    let loading = by_front("needs --plugin FILE.py", "is known once that file is imported");
    text!("{}. A kind of your own in a Python file {}", unknown("kind", kind, known), loading)
}

/// The error for options that come from a call, where there is no file to point into.
pub fn refused(error: &OptionsError) -> subspan_message::Error {
    subspan_message::Error::setting(&error.key, format!("{}: {}", error.key, explain(error)))
}

/// What is wrong, in the words of an experiment file, with the choices where there are any.
///
/// toml's error is only a sentence, which names Rust's types. A sentence that is not reworded here is kept as it is.
pub fn explain(OptionsError { message, .. }: &OptionsError) -> String {
    if let Some(key) = message.strip_prefix("missing field ") {
        return format!("{key} is missing; add it");
    } else if message.starts_with("wanted exactly 1 element") {
        // toml says this of a table in the place of an enum.
        return "expected a word in quotes".into();
    }
    let parts = message.rsplit_once(", expected ").or_else(|| message.rsplit_once(", there are no "));
    let Some((found, expected)) = parts else { return message.clone() };
    let names = || expected.split('`').skip(1).step_by(2);
    match found.split_once('`') {
        Some(("unknown field ", key)) => unknown("key", key.trim_end_matches('`'), names()),
        Some(("unknown variant ", word)) => unknown("value", word.trim_end_matches('`'), names()),
        _ if found.starts_with("invalid ") => format!("expected {}", in_toml_terms(expected, found)),
        _ => message.clone(),
    }
}

/// What to write for the Rust type that serde `expected`, given what it `found` in its place.
fn in_toml_terms<'a>(expected: &'a str, found: &str) -> &'a str {
    match expected {
        "u32" | "u64" | "usize" if found.starts_with("invalid type: floating point") => {
            "a whole number, 0 or more, written with no point or exponent"
        }
        "u64" | "usize" => "a whole number, 0 or more",
        "u32" => "a whole number, from 0 to 4294967295",
        "f32" | "f64" => "a number",
        "string only" => "a word in quotes",
        "a sequence" if found == "invalid type: map" => {
            "a list; for a list of tables, write each header with double brackets, as in [[figure]]"
        }
        "a sequence" => "a list",
        _ if expected == "a map" || expected.starts_with("struct ") => "a table",
        _ => expected,
    }
}
