//! What a file's leaves are called and what they hold. A leaf is a column as Parquet stores it, below any nesting.

use std::collections::HashSet;

use arrow_schema::{DataType, Fields, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{Repetition, Type as PhysicalType};
use parquet::errors::Result;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescriptor, Type};
use serde_json::Value;

/// The kind of value in a leaf.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Numbers,
    Text,
    /// Dates, times of day or timestamps.
    Times,
    /// Durations and periods. Their unit differs from writer to writer, so their counts are no features.
    Durations,
}

impl Holds {
    fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Duration(_) | DataType::Interval(_) => Holds::Durations,
            DataType::Utf8 | DataType::Binary | DataType::FixedSizeBinary(_) => Holds::Text,
            _ if data_type.is_temporal() => Holds::Times,
            _ => Holds::Numbers,
        }
    }

    /// What a message calls the values, unless they are numbers.
    pub fn other_than_numbers(self) -> Option<&'static str> {
        match self {
            Holds::Numbers => None,
            Holds::Text => Some("text"),
            Holds::Times => Some("dates or times"),
            Holds::Durations => Some("durations or periods"),
        }
    }
}

#[derive(Clone)]
pub(super) struct Leaf {
    /// The whole path, which tells the leaf from every other.
    pub path: Vec<String>,
    /// The path with dots, as far as the first list.
    pub name: String,
    /// The first name in the path.
    pub top: String,
    /// Whether each group that encloses the leaf is required, optional or repeated, from the innermost outwards.
    pub nesting: Vec<Repetition>,
    pub holds: Holds,
    /// Whether the leaf lies within a list or a map.
    pub is_repeated: bool,
    /// Whether pandas kept row names in the leaf.
    pub is_index: bool,
    /// Whether the program that wrote the file had the leaf as a category.
    pub is_dictionary: bool,
    /// The size of the leaf's floats; 8 for any other number.
    pub float_bytes: usize,
    /// The time zone in which to show the leaf's timestamps, if they count from midnight in UTC.
    pub zone: Option<String>,
}

/// The file's leaves, and whether the writer added an Arrow schema that could not be used.
pub(super) fn leaves(metadata: &FileMetaData) -> Result<(Vec<Leaf>, bool)> {
    let entry = |key: &str| metadata.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref();
    let json = |key| entry(key).and_then(|text| serde_json::from_str::<Value>(text).ok()).unwrap_or_default();
    let (pandas, spark) = (json("pandas"), json("org.apache.spark.sql.parquet.row.metadata"));
    let durations: HashSet<&str> =
        (names_of_type(&pandas["columns"], "field_name", "numpy_type", &["period", "timedelta"]))
            .chain(names_of_type(&spark["fields"], "name", "type", &["interval"]))
            .collect();
    let index = pandas["index_columns"].as_array().map_or(&[][..], Vec::as_slice);

    let schema = metadata.schema_descr();
    let stored_types = leaf_types(parquet_to_arrow_schema(schema, None)?.fields());
    // The parquet crate could merge these with the stored types, but it drops the zone of a timestamp whose unit was
    // changed on writing, as pyarrow changes seconds to milliseconds.
    let written_types = (entry(ARROW_SCHEMA_META_KEY).and_then(writers_schema))
        .map(|written| leaf_types(written.fields()))
        .filter(|written| written.len() == stored_types.len());
    let types = stored_types.iter().zip(written_types.as_ref().unwrap_or(&stored_types));
    let nestings = schema.root_schema().get_fields().iter().flat_map(|field| nestings(field));

    let leaves = schema.columns().iter().zip(types).zip(nestings).map(|((column, (stored, written)), nesting)| {
        let (path, name) = (column.path().parts(), name_of(column));
        let (is_dictionary, written) = match written {
            DataType::Dictionary(_, values) => (true, &**values),
            plain => (false, plain),
        };
        let is_duration = Holds::of(written) == Holds::Durations || durations.contains(path[0].as_str());
        let is_utc = matches!(stored, DataType::Timestamp(_, Some(_))) || column.physical_type() == PhysicalType::INT96;
        Leaf {
            top: path[0].trim().to_owned(),
            nesting,
            holds: if is_duration { Holds::Durations } else { Holds::of(stored) },
            is_repeated: column.max_rep_level() > 0,
            is_index: index.iter().any(|column| *column == name) || name.starts_with("__index_level_"),
            is_dictionary,
            float_bytes: stored.primitive_width().filter(|_| stored.is_floating()).unwrap_or(8),
            zone: is_utc.then(|| match written {
                DataType::Timestamp(_, Some(zone)) => zone.to_string(),
                _ => "UTC".to_owned(),
            }),
            path: path.to_vec(),
            name,
        }
    });
    Ok((leaves.collect(), written_types.is_none() && entry(ARROW_SCHEMA_META_KEY).is_some()))
}

/// The Arrow schema that pyarrow and polars add to a file. Only it tells of categories, durations and time zones.
fn writers_schema(encoded: &str) -> Option<Schema> {
    arrow_ipc::convert::try_schema_from_ipc_buffer(&BASE64_STANDARD.decode(encoded).ok()?).ok()
}

/// The type of each leaf under `fields`, in the file's order.
fn leaf_types(fields: &Fields) -> Vec<DataType> {
    let mut types = Vec::new();
    fields.filter_leaves(|_, leaf| {
        types.push(leaf.data_type().clone());
        false
    });
    types
}

/// The [`Leaf::nesting`] of each leaf under `field`, in the file's order.
fn nestings(field: &Type) -> Vec<Vec<Repetition>> {
    if field.is_primitive() {
        return vec![Vec::new()];
    }
    let mut leaves: Vec<_> = field.get_fields().iter().flat_map(|child| nestings(child)).collect();
    leaves.iter_mut().for_each(|nesting| nesting.push(field.get_basic_info().repetition()));
    leaves
}

/// The names of the entries of `columns`, a JSON list, whose type begins with one of `starts`.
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
