//! Values that a figure's keys take in more than one form. Visitors keep serde's own errors, which `untagged` hides.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, MapAccess, SeqAccess, Visitor};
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

struct ListVisitor<T>(PhantomData<T>);

macro_rules! visit_one_item {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, item: $type) -> Result<Vec<T>, E> {
            Ok(vec![T::deserialize(IntoDeserializer::<E>::into_deserializer(item))?])
        }
    )*};
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("one value or a list")
    }

    visit_one_item!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
        Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData)).map(List)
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

struct LineVisitor;

impl<'de> Visitor<'de> for LineVisitor {
    type Value = ReferenceLine;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a number, or a table such as { at = 0, label = \"no shift\" }")
    }

    fn visit_f64<E: de::Error>(self, at: f64) -> Result<ReferenceLine, E> {
        Ok(ReferenceLine { at, label: None })
    }

    fn visit_i64<E: de::Error>(self, at: i64) -> Result<ReferenceLine, E> {
        self.visit_f64(at as f64)
    }

    fn visit_u64<E: de::Error>(self, at: u64) -> Result<ReferenceLine, E> {
        self.visit_f64(at as f64)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ReferenceLine, A::Error> {
        let LineTable { at, label } = LineTable::deserialize(MapAccessDeserializer::new(map))?;
        Ok(ReferenceLine { at, label })
    }
}

impl<'de> Deserialize<'de> for ReferenceLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LineVisitor)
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
