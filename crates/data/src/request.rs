//! Checks the options against each other, opens their files, and plans the pass over each.

use subspan_formats::{
    Checksum, Cursor, InputFile, InputRoot, Missing, NameIndex, Selection, Table, folded, open_table,
};
use subspan_message::{Error, Notices, Result, counted, key, quoted, text};

use crate::columns::Columns;
use crate::options::DataOptions;
use crate::roles::{assign, bind_condition, label_column};
use crate::scan::{Labels, Scan, TestRows};
use crate::sink::Sink;
use crate::split::{RowSet, Split};

/// Options that agree with each other, and their open files.
pub(crate) struct Request<'a> {
    options: &'a DataOptions,
    pub split: Option<Split>,
    train_rows: Option<RowSet>,
    test_rows: Option<RowSet>,
    train: InputFile,
    test: Option<InputFile>,
    train_labels: Option<InputFile>,
    test_labels: Option<InputFile>,
}

pub(crate) struct Scanned {
    pub columns: Columns,
    pub train_file: String,
    pub test_file: String,
    /// Before a fractional split, all the rows.
    pub train: Sink,
    pub test: Sink,
}

impl<'a> Request<'a> {
    pub fn new(options: &'a DataOptions, root: &InputRoot) -> Result<Self> {
        if options.split.is_some() && (options.test.is_some() || options.test_rows.is_some()) {
            let other = key(if options.test.is_some() { "test" } else { "test_rows" });
            return Err(Error::setting("split", text!("{} and {} both name the test rows", key("split"), other))
                .remedy("give only one"));
        }
        if options.test.is_none() && options.test_labels.is_some() && options.test_labels != options.train_labels {
            let problem = text!("{} needs {}", key("test_labels"), key("test"));
            return Err(
                Error::setting("test_labels", problem).remedy("rows of the training file keep their own labels")
            );
        }
        let open = |key, written: &String| InputFile::open(written, root).map_err(|error| error.blaming(key));
        let optional = |key, written: &Option<String>| written.as_ref().map(|written| open(key, written)).transpose();
        Ok(Self {
            options,
            split: options.split.as_ref().map(Split::parse).transpose()?,
            train_rows: options.train_rows.as_ref().map(|rows| RowSet::parse("train_rows", rows)).transpose()?,
            test_rows: options.test_rows.as_ref().map(|rows| RowSet::parse("test_rows", rows)).transpose()?,
            train: open("train", &options.train)?,
            test: optional("test", &options.test)?,
            train_labels: optional("train_labels", &options.train_labels)?,
            test_labels: optional("test_labels", &options.test_labels)?,
        })
    }

    pub fn checksums(&self) -> Result<Vec<Checksum>> {
        let mut files: Vec<Checksum> = Vec::new();
        let others = [&self.test, &self.train_labels, &self.test_labels];
        for source in std::iter::once(&self.train).chain(others.into_iter().flatten()) {
            if files.iter().all(|file| file.path != source.name) {
                files.push(source.checksum()?);
            }
        }
        Ok(files)
    }

    /// A labels file's column, and that column's name.
    fn open_labels(&self, source: &InputFile, notices: &mut Notices) -> Result<(Labels, Option<String>)> {
        let table = open_table(source, &self.options.read_options(), None, notices)?;
        let column = label_column(&table.layout, self.options, notices)?;
        let name = table.layout.names.as_ref().map(|names| names[column].clone());
        Ok((Labels::File(Box::new(table.select(Selection::of(vec![column])))), name))
    }

    pub fn scan(&self, notices: &mut Notices) -> Result<Scanned> {
        let options = self.options;
        // A row that holds the target's name is a header, whatever else it holds.
        let target =
            options.target.as_ref().map(|target| [target.to_string()]).filter(|[name]| name.parse::<f64>().is_err());
        let mut table =
            open_table(&self.train, &options.read_options(), target.as_ref().map(|name| &name[..]), notices)?;
        let mut test_table = self.open_libsvm_test(&mut table, notices)?;
        let (labels, label_name) = match &self.train_labels {
            Some(source) => self.open_labels(source, notices)?,
            None => (Labels::Inline, None),
        };
        let columns = assign(&table.layout, options, label_name, notices)?;
        let (width, features) = (columns.width(), &columns.feature_positions);
        let selected = features.iter().copied().chain(columns.target_position).collect();
        let mut selection = Selection { droppable: width, is_sparse: table.is_sparse(), ..Selection::of(selected) };
        let test_rows = match (&self.split, &self.test_rows) {
            (Some(Split::Condition(condition)), _) => {
                bind_condition(condition, &table.layout, &columns, &mut selection, notices)?
            }
            (Some(Split::Rows(rows)), _) => TestRows::Numbered(rows.clone()),
            (_, Some(rows)) if self.test.is_none() => TestRows::Numbered(rows.clone()),
            _ => TestRows::None,
        };
        let sink = if matches!(self.split, Some(Split::Fraction(_))) { Sink::pool } else { Sink::new };
        let (mut train, mut test) = (sink(width), sink(width));
        if matches!(test_rows, TestRows::None) {
            self.offer_in_place(&table, &self.train_rows, features, &mut train);
        }
        // The test file's columns are checked before the long read of the training file.
        let test_scan = match &self.test {
            Some(source) => {
                let open = || open_table(source, &options.read_options(), columns.feature_names(), notices);
                let test_table = test_table.take().map_or_else(open, Ok)?;
                Some(self.plan_test(test_table, &columns, &table.layout.names, &mut test, notices)?)
            }
            None => None,
        };
        let train_file = table.layout.file.clone();
        let test_file = test_scan.as_ref().map_or(&train_file, |(_, cursor)| &cursor.at.layout.file).clone();

        let may_overlap = self.train_rows.is_some() && self.split.is_none();
        let (cursor, kept_rows, missing) = (table.select(selection), self.train_rows.clone(), options.missing);
        let scan = Scan { width, labels, missing, kept_rows, rows_key: "train_rows", test_rows, may_overlap };
        let rows = scan.run(cursor, &mut train, &mut test, notices)?;
        let has_test_labels = !matches!(test_scan, Some((Scan { labels: Labels::None, .. }, _)));
        if let Some((scan, cursor)) = test_scan {
            scan.run(cursor, &mut test, &mut Sink::pool(width), notices)?;
        }
        if has_test_labels {
            self.note_overlap(rows, &train_file, notices);
        }
        Ok(Scanned { columns, train_file, test_file, train, test })
    }

    /// A LIBSVM file ends at its own largest index, so the features are those that either of two such files has.
    fn open_libsvm_test(&self, train: &mut Table, notices: &mut Notices) -> Result<Option<Table>> {
        let (Some(source), Some(own)) = (&self.test, train.layout.libsvm) else { return Ok(None) };
        let test = open_table(source, &self.options.read_options(), None, notices)?;
        let end = own.first_index + train.layout.width - 1;
        if let Some(other) = test.layout.libsvm {
            train.cover(own.first_index.min(other.first_index)..end.max(other.first_index + test.layout.width - 1));
        }
        Ok(Some(test))
    }

    fn plan_test(
        &self,
        mut table: Table,
        columns: &Columns,
        train_names: &Option<Vec<String>>,
        sink: &mut Sink,
        notices: &mut Notices,
    ) -> Result<(Scan, Cursor)> {
        let located = columns.locate(&mut table, notices)?;
        let (layout, file) = (&table.layout, &table.layout.file);
        let known = NameIndex::new(train_names.as_deref().unwrap_or_default());
        let is_new = |&column: &usize| layout.names.as_ref().is_some_and(|names| known.find(&names[column]).is_empty());
        let extra: Vec<usize> = located.extra.into_iter().filter(is_new).collect();
        if !extra.is_empty() {
            notices.note(format!("{file}: ignored columns that the training file lacks: {}", layout.labels(extra)));
        }
        self.offer_in_place(&table, &self.test_rows, &located.features, sink);
        let mut selected = located.features;
        let labels = match (&self.test_labels, located.target) {
            (Some(source), _) => {
                let (labels, name) = self.open_labels(source, notices)?;
                if let (Some(name), Some(target)) = (name, columns.target_name())
                    && folded(&name) != folded(target)
                {
                    notices.note(format!(
                        "{}: the test labels are called {}, not {}",
                        source.name,
                        quoted(&name),
                        quoted(target)
                    ));
                }
                labels
            }
            (None, Some(target)) => {
                layout.require_numbers(&[target], false)?;
                selected.push(target);
                Labels::Inline
            }
            (None, None) => {
                let why = if self.train_labels.is_some() {
                    text!("no {}", key("test_labels"))
                } else {
                    text!("no target column")
                };
                notices.note(text!("{file}: with {}, the test rows have no labels, and so no held-out scores", why));
                Labels::None
            }
        };
        let scan = Scan {
            width: columns.width(),
            labels,
            missing: self.options.missing,
            kept_rows: self.test_rows.clone(),
            rows_key: "test_rows",
            test_rows: TestRows::None,
            may_overlap: false,
        };
        let selection = Selection { is_sparse: table.is_sparse(), ..Selection::of(selected) };
        Ok((scan, table.select(selection)))
    }

    /// An array needs no copy if it is certain that no row will be left out or changed.
    fn offer_in_place(&self, table: &Table, kept_rows: &Option<RowSet>, features: &[usize], sink: &mut Sink) {
        if let (Some(array), None, Missing::Error) = (table.in_place(), kept_rows, self.options.missing) {
            sink.keep_in_place(array, features);
        }
    }

    fn note_overlap(&self, rows: usize, file: &str, notices: &mut Notices) {
        let may_overlap = match &self.test {
            Some(test) => test.is_same_table(&self.train),
            None => self.train_rows.is_some() && self.test_rows.is_some(),
        };
        let within = |set: &Option<RowSet>, row| set.as_ref().is_none_or(|set| set.contains(row));
        let shared =
            (1..=rows).filter(|&row| may_overlap && within(&self.train_rows, row) && within(&self.test_rows, row));
        match shared.count() {
            0 => {}
            shared => notices.note(text!(
                "{file}: training and testing share {}, so held-out scores are too kind; {} and {} keep them apart",
                counted(shared, "row"),
                key("train_rows"),
                key("test_rows")
            )),
        }
    }

    pub fn nothing_left(&self, file: &str, verb: &str) -> Error {
        let setting = match (&self.split, &self.test_rows) {
            (Some(_), _) => "split",
            (_, Some(_)) if self.test.is_none() => "test_rows",
            _ => "missing",
        };
        let mut remedy = text!("check {}", key(setting));
        if setting != "missing" && self.options.missing != Missing::Error {
            remedy.push(text!(" and {}", key("missing")));
        }
        Error::setting(setting, format!("{file}: no row is left to {verb} on")).remedy(remedy)
    }
}
