//! Values that a figure's keys take in more than one form. A visitor keeps serde's own errors, which `untagged` hides.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Value;

/// A list, written without brackets when it has one item.
#[derive(Clone, Debug, PartialEq)]
pub struct List<T>(pub Vec<T>);

impl From<&str> for List<String> {
    fn from(item: &str) -> Self {
        List(vec![item.to_owned()])
    }
}

impl<T: Serialize> Serialize for List<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [item] => item.serialize(serializer),
            items => items.serialize(serializer),
        }
    }
}

/// A value by the form that it was written in, with a type for each form.
#[derive(Debug)]
pub enum Forms<One, Item, Table> {
    /// A number, a word, true or false.
    One(One),
    /// Items in brackets.
    List(Vec<Item>),
    /// Keys and their values.
    Table(Table),
}

struct FormsVisitor<T>(PhantomData<T>);

macro_rules! visit_one {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, one: $type) -> Result<Self::Value, E> {
            One::deserialize(one.into_deserializer()).map(Forms::One)
        }
    )*};
}

impl<'de, One: Deserialize<'de>, Item: Deserialize<'de>, Table: Deserialize<'de>> Visitor<'de>
    for FormsVisitor<Forms<One, Item, Table>>
{
    type Value = Forms<One, Item, Table>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("one value, a list or a table")
    }

    visit_one!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Table::deserialize(MapAccessDeserializer::new(map)).map(Forms::Table)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Forms::List)
    }
}

impl<'de, One: Deserialize<'de>, Item: Deserialize<'de>, Table: Deserialize<'de>> Deserialize<'de>
    for Forms<One, Item, Table>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FormsVisitor::<Self>(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Forms::deserialize(deserializer)? {
            Forms::One(item) | Forms::Table(item) => List(vec![item]),
            Forms::List(items) => List(items),
        })
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("List_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()] })
    }
}

/// A line across a panel.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ReferenceLine {
    /// Where it meets its axis.
    pub at: f64,
    /// Its name in the legend.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// A reference line with a name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LineTable {
    /// Where it meets its axis.
    at: f64,
    /// Its name in the legend.
    label: Option<String>,
}

impl<'de> Deserialize<'de> for ReferenceLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Forms::<Value, IgnoredAny, LineTable>::deserialize(deserializer)? {
            Forms::One(Value::Number(at)) => Ok(ReferenceLine { at, label: None }),
            Forms::Table(LineTable { at, label }) => Ok(ReferenceLine { at, label }),
            _ => Err(de::Error::custom("expected a number, or a table such as { at = 0, label = \"no shift\" }")),
        }
    }
}

impl JsonSchema for ReferenceLine {
    fn schema_name() -> Cow<'static, str> {
        "ReferenceLine".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "number" }, LineTable::json_schema(generator)] })
    }
}

/// The values of one key that `where` keeps.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, a word, true, false, or a list of them")]
pub enum Filter {
    /// One value.
    One(Value),
    /// Several values.
    Many(Vec<Value>),
    /// The rest of a dotted key.
    Dotted(BTreeMap<String, Filter>),
}

impl Serialize for Filter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            // `k = 5` reads better than `k = 5.0`.
            Filter::One(Value::Number(number)) if number.fract() == 0.0 && number.abs() < 1e15 => {
                serializer.serialize_i64(*number as i64)
            }
            Filter::One(value) => value.serialize(serializer),
            Filter::Many(values) => serializer.collect_seq(values.iter().cloned().map(Filter::One)),
            Filter::Dotted(rest) => rest.serialize(serializer),
        }
    }
}

/// Each whole dotted key of a `where` table, with its values.
pub(super) fn flatten(table: &BTreeMap<String, Filter>) -> Vec<(String, &[Value])> {
    let mut flat = Vec::new();
    for (key, filter) in table {
        match filter {
            Filter::One(value) => flat.push((key.clone(), std::slice::from_ref(value))),
            Filter::Many(values) => flat.push((key.clone(), values.as_slice())),
            Filter::Dotted(rest) if rest.is_empty() => flat.push((key.clone(), &[][..])),
            Filter::Dotted(rest) => {
                flat.extend(flatten(rest).into_iter().map(|(rest, values)| (format!("{key}.{rest}"), values)));
            }
        }
    }
    flat
}
