//! Checks the options against each other, opens their files, and plans the pass over each.

use subspan_formats::{
    Checksum, ColumnFinder, InputFile, InputRoot, Missing, Selection, Table, open_labels, open_table,
};
use subspan_message::{Error, Notices, Result, counted, key, text};

use crate::columns::Columns;
use crate::later::suggest_transposing;
use crate::lexicon::{Coder, Lexicon};
use crate::options::DataOptions;
use crate::roles::{Roles, assign, bind_condition, label_column};
use crate::scan::{Labels, Scan, TestRows};
use crate::sink::{Sink, Tallied};
use crate::split::{RowSet, Split};

/// A table in memory of this name holds a whole number for each training row: its group. `groups` may then name it.
pub const GROUPS_TABLE: &str = "groups";

/// Options that agree with each other, and their open files.
pub(crate) struct Request<'a> {
    pub options: &'a DataOptions,
    pub split: Option<Split>,
    train_rows: Option<RowSet>,
    pub test_rows: Option<RowSet>,
    train: InputFile,
    pub test: Option<InputFile>,
    pub train_labels: Option<InputFile>,
    pub test_labels: Option<InputFile>,
    reference: Option<InputFile>,
    /// Each row's group, if those come apart from the rows.
    groups: Option<Vec<u32>>,
}

pub(crate) struct Scanned {
    pub columns: Columns,
    pub lexicons: Vec<Lexicon>,
    /// Before a fractional split, all the rows. Here and below, a row's numbers are followed by its categories' codes.
    pub train: Tallied,
    pub test: Tallied,
    pub reference: Option<Tallied>,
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
        let are_apart = root.tables.contains_key(GROUPS_TABLE)
            && options.groups.as_ref().is_some_and(|name| name.to_string() == GROUPS_TABLE);
        let groups = are_apart.then(|| subspan_formats::read_matrix(GROUPS_TABLE, root)).transpose()?;
        Ok(Self {
            options,
            groups: groups.map(|groups| groups.values.iter().map(|&group| group as u32).collect()),
            split: options.split.as_ref().map(Split::parse).transpose()?,
            train_rows: options.train_rows.as_ref().map(|rows| RowSet::parse("train_rows", rows)).transpose()?,
            test_rows: options.test_rows.as_ref().map(|rows| RowSet::parse("test_rows", rows)).transpose()?,
            train: open("train", &options.train)?,
            test: optional("test", &options.test)?,
            train_labels: optional("train_labels", &options.train_labels)?,
            test_labels: optional("test_labels", &options.test_labels)?,
            reference: optional("reference", &options.reference)?,
        })
    }

    pub fn checksums(&self) -> Result<Vec<Checksum>> {
        let mut files: Vec<Checksum> = Vec::new();
        let others = [&self.test, &self.train_labels, &self.test_labels, &self.reference];
        for source in std::iter::once(&self.train).chain(others.into_iter().flatten()) {
            if files.iter().all(|file| file.path != source.name) {
                files.push(source.checksum()?);
            }
        }
        Ok(files)
    }

    /// A labels file's column, and that column's name.
    pub fn open_labels(&self, source: &InputFile, notices: &mut Notices) -> Result<(Labels, Option<String>)> {
        let table = open_labels(source, &self.options.read_options(), notices)?;
        let column = label_column(&table.layout, self.options, notices)?;
        let name = table.layout.names.as_ref().map(|names| names[column].clone());
        Ok((Labels::File(Box::new(table.select(Selection::of(vec![column])))), name))
    }

    pub fn scan(&self, notices: &mut Notices) -> Result<Scanned> {
        let options = self.options;
        // A row that holds the target's name is a header, whatever else it holds.
        let target =
            options.target.as_ref().map(|target| [target.to_string()]).filter(|[name]| name.parse::<f64>().is_err());
        let expected = target.as_ref().map(|name| &name[..]);
        let open = |notices: &mut Notices| open_table(&self.train, &options.read_options(), expected, notices);
        let mut table = open(notices)?;
        let test_table = self.open_libsvm_test(&mut table, notices)?;
        let (labels, label_name) = match &self.train_labels {
            Some(source) => self.open_labels(source, notices)?,
            None => (Labels::Inline, None),
        };
        let has_target = |Table { layout, .. }: Table| {
            let finder = ColumnFinder::new(&layout);
            target.iter().flatten().flat_map(|name| finder.named(name)).any(|&at| layout.holds_text(at).is_none())
        };
        let advise = |error: Error| match error.place().key.as_deref() {
            Some("target") => suggest_transposing(error, &self.train, &options.read_options(), expected, has_target),
            _ => error,
        };
        let Roles { columns, lexicons, groups, unspelt } =
            assign(&table.layout, options, label_name, self.groups.is_some(), notices).map_err(advise)?;
        let (numbers, categories) = columns.apart(&columns.feature_positions);
        let mut selection = Selection {
            droppable: numbers.len(),
            copied: categories.iter().copied().chain(groups).collect(),
            is_sparse: table.is_sparse(),
            ..Selection::of(numbers.iter().copied().chain(columns.target_position).collect())
        };
        let test_rows = match (&self.split, &self.test_rows) {
            (Some(Split::Condition(condition)), _) => {
                bind_condition(condition, &table.layout, &columns, &mut selection, notices)?
            }
            (Some(Split::Rows(rows)), _) => TestRows::Numbered(rows.clone()),
            (_, Some(rows)) if self.test.is_none() => TestRows::Numbered(rows.clone()),
            _ => TestRows::None,
        };
        let sink = if matches!(self.split, Some(Split::Fraction(_))) { Sink::pool } else { Sink::new };
        let (mut train, mut test) = (sink(columns.width()), sink(columns.width()));
        if matches!(test_rows, TestRows::None) && categories.is_empty() {
            self.offer_in_place(&table, &self.train_rows, &numbers, &mut train);
        }
        // The other files' columns are checked before the long read of the training file.
        let names = table.layout.names.as_deref().unwrap_or_default();
        let mut plan = |file, is_test| self.plan_later(file, is_test, &columns, names, notices);
        let test_scan = self.test.as_ref().map(|source| plan((source, test_table), true)).transpose()?;
        let reference_scan = self.reference.as_ref().map(|source| plan((source, None), false)).transpose()?;

        let may_overlap = self.train_rows.is_some() && self.split.is_none();
        let (mut cursor, kept_rows, missing) = (table.select(selection), self.train_rows.clone(), options.missing);
        let scan = Scan {
            width: numbers.len(),
            groups: self.groups.clone(),
            labels,
            missing,
            kept_rows,
            rows_key: "train_rows",
            test_rows,
            may_overlap,
        };
        let mut coder = Coder::new(lexicons, groups.is_some());
        let rows = scan.run(&mut cursor, &mut coder, &mut train, &mut test, notices);
        let layout = &cursor.at.layout;
        // A pass that another fault cut short has seen too few cells to judge the columns by.
        let is_whole = rows.is_ok()
            || (!categories.is_empty()
                && open(&mut Notices::default()).is_ok_and(|table| coder.look_again(table, &categories)));
        coder.refuse(layout, &categories, &unspelt, columns.width() + unspelt.len(), is_whole)?;
        let rows = rows?;
        coder.close();
        if let Some(count) = self.groups.as_ref().map(Vec::len).filter(|&count| count != rows) {
            let problem = format!(" has {}, but {} has {}", counted(count, "value"), layout.file, counted(rows, "row"));
            return Err(Error::in_file(GROUPS_TABLE, problem));
        }
        if test_scan.as_ref().is_none_or(|later| !matches!(later.scan.labels, Labels::None)) {
            self.note_overlap(rows, &layout.file, notices);
        }
        let test = test_scan.map_or_else(|| test.finish(&layout.file), |later| later.run(&mut coder, notices))?;
        let reference = reference_scan.map(|later| later.run(&mut coder, notices)).transpose()?;
        Ok(Scanned { columns, lexicons: coder.lexicons, train: train.finish(&layout.file)?, test, reference })
    }

    /// An array needs no copy if it is certain that no row will be left out or changed.
    pub fn offer_in_place(&self, table: &Table, kept_rows: &Option<RowSet>, features: &[usize], sink: &mut Sink) {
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
            _ if verb == "build" => "missing",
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
