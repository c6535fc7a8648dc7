//! Reads options into their type, and says as data why they do not fit it. toml's own error keeps only a sentence.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};
use serde_path_to_error::Segment;
use toml::{Table, Value};

type Names = &'static [&'static str];

/// What is wrong with an option.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Misfit {
    /// This key is none of those.
    #[error("unknown key `{0}`")]
    UnknownKey(String, Names),
    /// This word is none of those.
    #[error("unknown value `{0}`")]
    UnknownValue(String, Names),
    /// Anything else, in a user's words.
    #[error("{0}")]
    Other(String),
}

/// Options that do not fit their type.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{key}: {misfit}")]
pub struct OptionsError {
    /// The dotted path to the value at fault, in which a list's items count from 0.
    pub key: String,
    /// What is wrong with it.
    pub misfit: Misfit,
}

/// The options that a table, or any other value, holds.
pub fn read_options<T: DeserializeOwned>(value: impl Into<Value>) -> Result<T, OptionsError> {
    serde_path_to_error::deserialize(Given(value.into())).map_err(|error| {
        let parts = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } => Some(key.clone()),
            _ => None,
        });
        OptionsError { key: Vec::from_iter(parts).join("."), misfit: error.into_inner() }
    })
}

fn expected(what: impl std::fmt::Display) -> Misfit {
    Misfit::Other(format!("expected {what}"))
}

impl de::Error for Misfit {
    fn custom<T: std::fmt::Display>(message: T) -> Misfit {
        Misfit::Other(message.to_string())
    }

    fn unknown_field(key: &str, known: Names) -> Misfit {
        Misfit::UnknownKey(key.into(), known)
    }

    fn unknown_variant(word: &str, known: Names) -> Misfit {
        Misfit::UnknownValue(word.into(), known)
    }

    fn missing_field(key: &'static str) -> Misfit {
        Misfit::Other(format!("`{key}` is missing; add it"))
    }

    fn invalid_type(_: Unexpected<'_>, wanted: &dyn Expected) -> Misfit {
        expected(wanted)
    }

    fn invalid_value(_: Unexpected<'_>, wanted: &dyn Expected) -> Misfit {
        expected(wanted)
    }

    fn invalid_length(_: usize, wanted: &dyn Expected) -> Misfit {
        expected(wanted)
    }
}

struct Given(Value);

fn entries<'de>(table: Table) -> MapDeserializer<'de, impl Iterator<Item = (String, Given)>, Misfit> {
    MapDeserializer::new(table.into_iter().map(|(key, value)| (key, Given(value))))
}

impl IntoDeserializer<'_, Misfit> for Given {
    type Deserializer = Given;

    fn into_deserializer(self) -> Given {
        self
    }
}

impl<'de> Deserializer<'de> for Given {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.0 {
            Value::Boolean(value) => visitor.visit_bool(value),
            Value::Integer(value) => visitor.visit_i64(value),
            Value::Float(value) => visitor.visit_f64(value),
            Value::String(value) => visitor.visit_string(value),
            Value::Datetime(value) => visitor.visit_string(value.to_string()),
            Value::Array(items) => SeqDeserializer::new(items.into_iter().map(Given)).deserialize_any(visitor),
            Value::Table(table) => entries(table).deserialize_any(visitor),
        }
    }

    /// serde's own words for a number are its type's name in Rust.
    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.0 {
            Value::Integer(0..) => self.deserialize_any(visitor),
            Value::Float(_) => Err(expected("a whole number, 0 or more, written with no point or exponent")),
            _ => Err(expected("a whole number, 0 or more")),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.0.is_float() || self.0.is_integer() { self.deserialize_any(visitor) } else { Err(expected("a number")) }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: Names, visitor: V) -> Result<V::Value, Misfit> {
        match self.0 {
            Value::String(word) => visitor.visit_enum(word.into_deserializer()),
            Value::Table(table) if table.len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(entries(table))),
            _ => Err(expected("a word in quotes")),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.0 {
            Value::Array(_) => self.deserialize_any(visitor),
            Value::Table(_) => {
                Err(expected("a list; for a list of tables, write each header with double brackets, as in [[figure]]"))
            }
            _ => Err(expected("a list")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.0.is_table() { self.deserialize_any(visitor) } else { Err(expected("a table")) }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: Names, visitor: V) -> Result<V::Value, Misfit> {
        if self.0.is_array() { self.deserialize_any(visitor) } else { self.deserialize_map(visitor) }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u128 f32 char str string bytes byte_buf unit unit_struct tuple
        tuple_struct identifier ignored_any
    }
}
