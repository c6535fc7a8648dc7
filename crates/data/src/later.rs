//! Plans the pass over a test or reference file, whose columns must be the training file's.

use subspan_formats::{Cursor, InputFile, NameIndex, ReadOptions, Selection, Table, folded, open_table};
use subspan_message::{Error, Notices, Result, key, quoted, text};

use crate::columns::Columns;
use crate::lexicon::Coder;
use crate::request::Request;
use crate::scan::{Labels, Scan, TestRows};
use crate::sink::{Sink, Tallied};

/// A pass that is ready to start.
pub(crate) struct LaterScan {
    pub scan: Scan,
    cursor: Cursor,
    sink: Sink,
}

impl LaterScan {
    pub fn run(mut self, coder: &mut Coder, notices: &mut Notices) -> Result<Tallied> {
        self.scan.run(&mut self.cursor, coder, &mut self.sink, &mut Sink::pool(0), notices)?;
        self.sink.finish(&self.cursor.at.layout.file)
    }
}

/// Adds advice to an `error` about the columns of `input`, if it `suits` once it is transposed. It should have `names`.
pub(crate) fn suggest_transposing(
    error: Error,
    input: &InputFile,
    options: &ReadOptions,
    names: Option<&[String]>,
    suits: impl FnOnce(Table) -> bool,
) -> Error {
    let turned = ReadOptions { transpose: true, ..options.clone() };
    let open = || open_table(input, &turned, names, &mut Notices::default());
    if options.transpose || names.is_none() || !input.is_small() || !open().is_ok_and(suits) {
        return error;
    }
    error.remedy(text!("its samples seem to be its columns, so pass {}", key("transpose")))
}

impl Request<'_> {
    /// A LIBSVM file ends at its own largest index, so the features are those that either of two such files has.
    pub(crate) fn open_libsvm_test(&self, train: &mut Table, notices: &mut Notices) -> Result<Option<Table>> {
        let (Some(source), Some(own)) = (&self.test, train.layout.libsvm) else { return Ok(None) };
        let test = open_table(source, &self.options.read_options(), None, notices)?;
        let end = own.first_index + train.layout.width - 1;
        if let Some(other) = test.layout.libsvm {
            train.cover(own.first_index.min(other.first_index)..end.max(other.first_index + test.layout.width - 1));
        }
        Ok(Some(test))
    }

    /// For the test file, or else for the reference file. `table` is the file, if it is open already.
    pub(crate) fn plan_later(
        &self,
        (source, table): (&InputFile, Option<Table>),
        is_test: bool,
        columns: &Columns,
        train_names: &[String],
        notices: &mut Notices,
    ) -> Result<LaterScan> {
        let (reading, names) = (self.options.read_options(), columns.feature_names());
        let mut table = table.map_or_else(|| open_table(source, &reading, names, notices), Ok)?;
        let located = columns.locate(&mut table, notices)?;
        let (layout, known) = (&table.layout, NameIndex::new(train_names));
        let is_new = |&column: &usize| layout.names.as_ref().is_some_and(|names| known.find(&names[column]).is_empty());
        let extra: Vec<usize> = located.extra.into_iter().filter(is_new).collect();
        if !extra.is_empty() {
            notices.note(format!(
                "{}: ignored columns that the training file lacks: {}",
                layout.file,
                layout.labels(extra)
            ));
        }
        let ((mut selected, copied), mut sink) = (columns.apart(&located.features), Sink::new(columns.width()));
        let (width, kept_rows) = (selected.len(), self.test_rows.clone().filter(|_| is_test));
        if copied.is_empty() {
            self.offer_in_place(&table, &kept_rows, &selected, &mut sink);
        }
        let labels = if is_test { self.test_labels(&table, located.target, columns, notices)? } else { Labels::None };
        selected.extend(located.target.filter(|_| matches!(labels, Labels::Inline)));
        let (missing, test_rows) = (self.options.missing, TestRows::None);
        let scan = Scan {
            width,
            groups: None,
            labels,
            missing,
            kept_rows,
            rows_key: "test_rows",
            test_rows,
            may_overlap: false,
        };
        let selection = Selection { copied, is_sparse: table.is_sparse(), ..Selection::of(selected) };
        Ok(LaterScan { scan, cursor: table.select(selection), sink })
    }

    fn test_labels(
        &self,
        table: &Table,
        target: Option<usize>,
        columns: &Columns,
        notices: &mut Notices,
    ) -> Result<Labels> {
        if let Some(source) = &self.test_labels {
            let (labels, name) = self.open_labels(source, notices)?;
            if let Some((name, target)) =
                name.zip(columns.target_name()).filter(|(name, target)| folded(name) != folded(target))
            {
                notices.note(format!(
                    "{}: the test labels are called {}, not {}",
                    source.name,
                    quoted(&name),
                    quoted(target)
                ));
            }
            return Ok(labels);
        } else if let Some(target) = target {
            return table.layout.require_numbers(&[target]).map(|()| Labels::Inline);
        }
        let why =
            if self.train_labels.is_some() { text!("no {}", key("test_labels")) } else { text!("no target column") };
        notices.note(text!(
            "{}: with {}, the test rows have no labels, and so no held-out scores",
            &table.layout.file,
            why
        ));
        Ok(Labels::None)
    }
}
