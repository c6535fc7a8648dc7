//! The JSON Schema of experiment files, for editors.

use serde_json::{Value, json};
use subspan_engine::{Experiment, ModelSettings, ProjectionSpec, Registry};
use subspan_projection::host::inline_schema;
use subspan_results::Figure;

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

/// The JSON Schema of an experiment file, with every kind in the registry.
pub fn schema(registry: &Registry) -> Value {
    let nested = |schema: schemars::Schema| {
        let mut value = schema.to_value();
        value.as_object_mut().map(|object| object.remove("$schema"));
        value
    };
    let naming = nested(inline_schema::<ProjectionSpec>());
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
    let data = registry.data_kinds().filter_map(|kind| Some(tagged(kind, registry.data_schema(kind)?, &Value::Null)));
    let projections = registry.projections.entries().map(|entry| tagged(&entry.kind, entry.schema.clone(), &naming));
    let range = json!({
        "type": "object",
        "properties": { "from": { "type": "number" }, "to": { "type": "number" }, "steps": { "type": "integer", "minimum": 1 }, "log": { "type": "boolean" } },
        "required": ["from", "to"],
        "additionalProperties": false,
    });
    let size = json!({ "type": "integer", "minimum": 1 });
    let scalar = json!({ "type": ["number", "string", "boolean"] });
    let swept = json!({ "$ref": "#/definitions/swept" });
    let keys = json!({ "type": "array", "minItems": 2, "items": { "type": "string" } });
    let zip = json!({ "description": "Lists of keys that move together, k included.", "type": "array", "items": keys });
    let mut root = inline_schema::<Experiment>().to_value();
    root["title"] = "subspan experiment".into();
    root["definitions"] = json!({ "swept": { "anyOf": [range, scalar, { "type": "array", "items": scalar }, { "type": "object", "additionalProperties": swept }] } });
    for (key, mut schema) in [
        ("k", json!({ "anyOf": [size, { "type": "array", "items": size }, range] })),
        ("model", nested(inline_schema::<ModelSettings>())),
        ("data", json!({ "oneOf": data.collect::<Vec<_>>() })),
        (
            "projection",
            json!({ "type": "array", "minItems": 1, "items": { "oneOf": projections.collect::<Vec<_>>() } }),
        ),
        ("sweep", json!({ "type": "object", "properties": { "zip": zip }, "additionalProperties": swept })),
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
