//! What a file's leaves are called and what they hold. A leaf is a column as Parquet stores it, below any nesting.

use std::collections::HashSet;

use base64::Engine;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TypeRef};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Numbers,
    Text,
    Days,
    /// Since midnight, in ticks of so many nanoseconds.
    TimesOfDay(i64),
    /// Since 1970, in ticks of so many nanoseconds.
    Timestamps(i64),
    /// Durations and periods. Their unit differs from writer to writer, so their counts are no features.
    Spans,
}

impl Holds {
    pub fn other_than_numbers(self) -> Option<&'static str> {
        match self {
            Holds::Numbers => None,
            Holds::Text => Some("text"),
            Holds::Spans => Some("durations or periods"),
            _ => Some("dates or times"),
        }
    }
}

#[derive(Clone)]
pub(super) struct Leaf {
    /// The whole path, which tells it from every other leaf.
    pub path: Vec<String>,
    /// The path with dots, as far as the first list.
    pub name: String,
    pub top: String,
    pub holds: Holds,
    pub is_repeated: bool,
    /// Whether pandas kept row names in it.
    pub is_index: bool,
    /// Whether its writer had it as a category.
    pub is_dictionary: bool,
    /// The bytes of its floats; 8 for any other number.
    pub float_bytes: usize,
    /// The time zone in which to show its timestamps, if they count from midnight in UTC.
    pub zone: Option<String>,
}

/// What only the writer's own notes say of a leaf.
#[derive(Clone, Default)]
struct Notes {
    is_span: bool,
    is_dictionary: bool,
    zone: Option<String>,
}

pub(super) fn leaves(metadata: &FileMetaData) -> Vec<Leaf> {
    let entry = |key: &str| metadata.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref();
    let json = |key| entry(key).and_then(|text| serde_json::from_str::<Value>(text).ok()).unwrap_or_default();
    let (pandas, spark) = (json("pandas"), json("org.apache.spark.sql.parquet.row.metadata"));
    let spans: HashSet<&str> =
        (names_of_type(&pandas["columns"], "field_name", "numpy_type", &["period", "timedelta"]))
            .chain(names_of_type(&spark["fields"], "name", "type", &["interval"]))
            .collect();
    let index = pandas["index_columns"].as_array().map_or(&[][..], Vec::as_slice);
    let columns = metadata.schema_descr().columns();
    let notes = entry("ARROW:schema").and_then(|text| arrow_notes(text, columns.len()));
    let leaf = |(column, notes): (&std::sync::Arc<ColumnDescriptor>, Notes)| {
        let (path, name) = (column.path().parts(), name_of(column));
        Leaf {
            top: path[0].trim().to_owned(),
            holds: if notes.is_span || spans.contains(path[0].as_str()) { Holds::Spans } else { holds(column) },
            is_repeated: column.max_rep_level() > 0,
            is_index: index.iter().any(|column| *column == name) || name.starts_with("__index_level_"),
            is_dictionary: notes.is_dictionary,
            float_bytes: match (column.physical_type(), column.logical_type_ref()) {
                (Type::FLOAT, _) => 4,
                (_, Some(LogicalType::Float16)) => 2,
                _ => 8,
            },
            zone: is_utc(column).then(|| notes.zone.unwrap_or_else(|| "UTC".to_owned())),
            path: path.to_vec(),
            name,
        }
    };
    columns.iter().zip(notes.unwrap_or_else(|| vec![Notes::default(); columns.len()])).map(leaf).collect()
}

fn names_of_type<'a>(
    columns: &'a Value,
    name: &'a str,
    kind: &'a str,
    starts: &'a [&str],
) -> impl Iterator<Item = &'a str> {
    let is_wanted = move |column: &&Value| {
        column[kind].as_str().is_some_and(|kind| starts.iter().any(|start| kind.starts_with(start)))
    };
    columns.as_array().into_iter().flatten().filter(is_wanted).filter_map(move |column| column[name].as_str())
}

fn name_of(column: &ColumnDescriptor) -> String {
    let parts = column.path().parts();
    let is_wrapper = |part: &String| ["list", "array", "bag", "key_value", "map"].contains(&part.as_str());
    let wrapper = parts.iter().skip(1).position(is_wrapper).filter(|_| column.max_rep_level() > 0);
    parts[..wrapper.map_or(parts.len(), |before| before + 1)].join(".").trim().to_owned()
}

fn holds(column: &ColumnDescriptor) -> Holds {
    let tick = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1_000_000,
        TimeUnit::MICROS => 1000,
        TimeUnit::NANOS => 1,
    };
    match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
        (_, ConvertedType::DECIMAL, _) | (_, _, Some(LogicalType::Float16)) => Holds::Numbers,
        (_, ConvertedType::DATE, _) => Holds::Days,
        (_, ConvertedType::INTERVAL, _) => Holds::Spans,
        (_, _, Some(LogicalType::Time(time))) => Holds::TimesOfDay(tick(&time.unit)),
        (_, _, Some(LogicalType::Timestamp(time))) => Holds::Timestamps(tick(&time.unit)),
        (_, ConvertedType::TIME_MILLIS, _) => Holds::TimesOfDay(1_000_000),
        (_, ConvertedType::TIME_MICROS, _) => Holds::TimesOfDay(1000),
        (_, ConvertedType::TIMESTAMP_MILLIS, _) => Holds::Timestamps(1_000_000),
        (Type::INT96, ..) | (_, ConvertedType::TIMESTAMP_MICROS, _) => Holds::Timestamps(1000),
        (Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY, ..) => Holds::Text,
        _ => Holds::Numbers,
    }
}

fn is_utc(column: &ColumnDescriptor) -> bool {
    match column.logical_type_ref() {
        Some(LogicalType::Timestamp(time)) => time.is_adjusted_to_u_t_c,
        _ => matches!(holds(column), Holds::Timestamps(_)),
    }
}

/// From the Arrow schema that pyarrow and polars add, if it is sound and has `count` leaves.
fn arrow_notes(encoded: &str, count: usize) -> Option<Vec<Notes>> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(encoded).ok()?;
    let message = if bytes.starts_with(&[0xFF; 4]) { bytes.get(8..)? } else { bytes.get(4..)? };
    let MessageHeaderRef::Schema(schema) = MessageRef::read_as_root(message).ok()?.header().ok()?? else { return None };
    let mut pending: Vec<FieldRef> = schema.fields().ok()??.iter().rev().collect::<Result<_, _>>().ok()?;
    let mut notes = Vec::new();
    // A damaged schema can refer to one field many times over.
    for _ in 0..bytes.len() {
        let Some(field) = pending.pop() else { break };
        match field.children().ok()?.filter(|children| !children.is_empty()) {
            Some(children) if pending.len() + children.len() > bytes.len() => return None,
            Some(children) => pending.extend(children.iter().rev().collect::<Result<Vec<_>, _>>().ok()?),
            None => notes.push(match field.type_().ok()?? {
                TypeRef::Duration(_) | TypeRef::Interval(_) => Notes { is_span: true, ..Notes::default() },
                TypeRef::Timestamp(time) => {
                    Notes { zone: time.timezone().ok()?.map(str::to_owned), ..Notes::default() }
                }
                _ => Notes { is_dictionary: field.dictionary().ok()?.is_some(), ..Notes::default() },
            }),
        }
    }
    (notes.len() == count).then_some(notes)
}
