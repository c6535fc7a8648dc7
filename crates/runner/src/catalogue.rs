//! What an experiment file may say, read from the options' own types.

use serde_json::{Value, json};
pub use subspan_generators::KINDS as DATA_KINDS;
use subspan_projection::host::{Registry, inline_schema};
use subspan_results::Figure;

use crate::plan::spec::{Model, Naming, Spec};

/// One option of a kind.
#[derive(Clone, Debug)]
pub struct Setting {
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
}

/// One kind of projection or data.
#[derive(Clone, Debug)]
pub struct Kind {
    /// Its doc comment.
    pub description: String,
    /// Its options.
    pub settings: Vec<Setting>,
}

impl Kind {
    /// From the schema of its options.
    pub fn new(schema: &schemars::Schema) -> Kind {
        let setting = |(key, schema): (&String, &Value)| {
            let types = strings(schema, &["type"]);
            Setting {
                key: key.clone(),
                default: schema.get("default").filter(|default| !default.is_null()).map(Value::to_string),
                words: strings(schema, &["enum", "const"]),
                description: description(schema),
                is_integer: types.iter().any(|name| name == "integer") && !types.iter().any(|name| name == "number"),
            }
        };
        let settings = schema.get("properties").and_then(Value::as_object).into_iter().flatten().map(setting).collect();
        Kind { description: description(schema.as_value()), settings }
    }

    /// Of one of the [`DATA_KINDS`].
    pub fn of_data(kind: &str) -> Option<Kind> {
        subspan_generators::schema(kind).as_ref().map(Kind::new)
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
    let own = keywords.iter().flat_map(|keyword| items(keyword)).filter_map(|item| item.as_str().map(String::from));
    own.chain(["anyOf", "oneOf", "allOf"].into_iter().flat_map(items).flat_map(|inner| strings(inner, keywords)))
        .collect()
}

/// The JSON Schema of an experiment file, with every projection in the registry.
pub fn schema(registry: &Registry) -> Value {
    let nested = |schema: schemars::Schema| {
        let mut value = schema.to_value();
        value.as_object_mut().map(|object| object.remove("$schema"));
        value
    };
    let naming = nested(inline_schema::<Naming>());
    let tagged = |kind: &str, schema: schemars::Schema, shared: &Value| {
        let mut schema = nested(schema);
        for (key, property) in shared["properties"].as_object().into_iter().flatten() {
            schema["properties"][key] = property.clone();
        }
        schema["properties"]["kind"] = json!({ "const": kind, "description": description(&schema) });
        // Any other required key may come from the sweep instead.
        schema["required"] = json!(["kind"]);
        schema
    };
    let data = DATA_KINDS.iter().filter_map(|kind| Some(tagged(kind, subspan_generators::schema(kind)?, &Value::Null)));
    let projections = registry.entries().iter().map(|entry| tagged(entry.kind(), entry.schema(), &naming));
    let range = json!({
        "type": "object",
        "properties": { "from": { "type": "number" }, "to": { "type": "number" }, "steps": { "type": "integer", "minimum": 1 }, "log": { "type": "boolean" } },
        "required": ["from", "to"],
        "additionalProperties": false,
    });
    let size = json!({ "type": "integer", "minimum": 1 });
    let scalar = json!({ "type": ["number", "string", "boolean"] });
    let swept = json!({ "$ref": "#/definitions/swept" });
    let mut root = inline_schema::<Spec>().to_value();
    root["title"] = "subspan experiment".into();
    root["definitions"] = json!({ "swept": { "anyOf": [range, scalar, { "type": "array", "items": scalar }, { "type": "object", "additionalProperties": swept }] } });
    for (key, mut schema) in [
        ("k", json!({ "anyOf": [size, { "type": "array", "items": size }, range] })),
        ("model", nested(inline_schema::<Model>())),
        ("data", json!({ "oneOf": data.collect::<Vec<_>>() })),
        (
            "projection",
            json!({ "type": "array", "minItems": 1, "items": { "oneOf": projections.collect::<Vec<_>>() } }),
        ),
        ("sweep", json!({ "type": "object", "additionalProperties": swept })),
        ("figure", json!({ "type": "array", "items": { "$ref": "#/definitions/figure" } })),
    ] {
        schema["description"] = description(&root["properties"][key]).into();
        root["properties"][key] = schema;
    }
    // A panel takes a figure's keys, so that schema refers to itself and must keep its definitions.
    let mut generator = schemars::generate::SchemaSettings::draft07().into_generator();
    root["definitions"]["figure"] = generator.subschema_for::<Figure>().to_value();
    for (name, definition) in generator.take_definitions(true) {
        root["definitions"][name] = definition;
    }
    root
}
