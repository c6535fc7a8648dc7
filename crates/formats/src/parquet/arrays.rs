//! One leaf of a row group, as Arrow arrays from the parquet crate's reader.
//!
//! The reader is shown a file that has this leaf alone. Picking the leaf from the whole schema with a mask would walk
//! over all the columns for each one, which is too slow for a wide table.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{ArrowError, DataType, Field, Fields, TimeUnit};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::Type as PhysicalType;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, Type};
use subspan_message::Result;

use super::pages;
use super::part::{Part, refuse};
use super::schema::{Holds, Leaf};
use crate::failure::damaged;

/// About how much to decode at once.
const BATCH_BYTES: usize = 64 << 10;
/// The name of every group in the schema of one leaf.
const GROUP: &str = "group";

/// The values of one leaf in one row group.
pub(super) struct Chunk<'a> {
    pub part: &'a Part,
    pub group: usize,
    pub leaf: usize,
}

impl Chunk<'_> {
    pub fn leaf(&self) -> &Leaf {
        &self.part.leaves[self.leaf]
    }

    fn column(&self) -> &ColumnChunkMetaData {
        self.part.metadata.row_group(self.group).column(self.leaf)
    }

    /// Gives `visit` the rows, a batch at a time, for as long as it returns true.
    ///
    /// Each group around the leaf is a struct of one field, and whatever is repeated is a list. Text is binary.
    pub fn for_each_array(&self, mut visit: impl FnMut(&ArrayRef) -> Result<bool>) -> Result<()> {
        let (file, rows, values) = (&self.part.file, self.part.rows_in(self.group)?, self.column().num_values());
        if !self.leaf().is_repeated && usize::try_from(values) != Ok(rows) {
            return Err(damaged(file, format!("a column has {values} values for {rows} rows")));
        }
        // Arrow sets aside a fixed-length value's bytes even for a null, and the file may claim any length.
        let value_bytes = usize::try_from(self.column().column_descr().type_length()).unwrap_or(0).max(8);
        let values_per_row = usize::try_from(values).unwrap_or(0) / rows.max(1);
        let batch_rows = (BATCH_BYTES / value_bytes / values_per_row.max(1)).clamp(1, rows.max(1));
        let refuse = |cause| refuse(file, &self.part.blob, cause);
        let (mut batches, mut left) = (self.reader(batch_rows).map_err(refuse)?, rows);
        while left > 0 {
            let batch = batches.next().ok_or_else(|| damaged(file, "a column ends early"))?;
            let batch = batch.map_err(|cause| refuse(unwrapped(cause)))?;
            let count = batch.num_rows().min(left);
            if !visit(&batch.column(0).slice(0, count))? {
                break;
            }
            left -= count;
        }
        Ok(())
    }

    fn reader(&self, batch_rows: usize) -> ParquetResult<ParquetRecordBatchReader> {
        let levels = parquet_to_arrow_field_levels(&self.schema()?, ProjectionMask::all(), self.hint().as_ref())?;
        ParquetRecordBatchReader::try_new_with_row_groups(&levels, self, batch_rows, None)
    }

    /// The schema of a file that has this leaf alone.
    fn schema(&self) -> ParquetResult<SchemaDescriptor> {
        let mut field = self.column().column_descr().self_type_ptr();
        if self.leaf().holds == Holds::Text && field.get_physical_type() == PhysicalType::BYTE_ARRAY {
            // As a string, one cell that is not UTF-8 would have the whole column refused.
            let bytes = Type::primitive_type_builder(field.name(), PhysicalType::BYTE_ARRAY);
            field = Arc::new(bytes.with_repetition(field.get_basic_info().repetition()).build()?);
        }
        let group_of = |field| Type::group_type_builder(GROUP).with_fields(vec![field]);
        for &repetition in &self.leaf().nesting {
            field = Arc::new(group_of(field).with_repetition(repetition).build()?);
        }
        Ok(SchemaDescriptor::new(Arc::new(group_of(field).build()?)))
    }

    /// Asks for Spark's timestamps in microseconds. The default, nanoseconds, overflows after the year 2262.
    fn hint(&self) -> Option<Fields> {
        (self.column().column_type() == PhysicalType::INT96 && !self.leaf().is_repeated).then(|| {
            let leaf =
                Field::new(self.column().column_descr().name(), DataType::Timestamp(TimeUnit::Microsecond, None), true);
            vec![self.leaf().nesting.iter().fold(leaf, |field, _| Field::new_struct(GROUP, vec![field], true))].into()
        })
    }
}

/// The Arrow reader keeps only the words of a Parquet error, which start with its kind.
fn unwrapped(error: ArrowError) -> ParquetError {
    match error {
        ArrowError::ParquetError(words) => match words.split_once(": ") {
            Some(("NYI", feature)) => ParquetError::NYI(feature.to_owned()),
            Some((_, problem)) => ParquetError::General(problem.to_owned()),
            None => ParquetError::General(words),
        },
        other => other.into(),
    }
}

impl RowGroups for Chunk<'_> {
    fn num_rows(&self) -> usize {
        self.part.rows_in(self.group).unwrap_or(0)
    }

    fn column_chunks(&self, _only_column: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(Some(pages::checked(&self.part.blob, self.column(), self.num_rows())?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.part.metadata.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.part.metadata
    }
}

/// The reader asks for a column's pages in each row group, and gets those of one.
struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
