//! Checks the options against each other, opens their files, and plans the pass over each.

use subspan_formats::{
    Checksum, ColumnFinder, Cursor, InputFile, InputRoot, Layout, Missing, NameIndex, Selection, TableReader, folded,
    open_labels, open_table, suggest_transposing,
};
use subspan_message::{Code, Error, Notices, Result, counted, key, quoted, text};

use crate::columns::{Columns, training};
use crate::lexicon::{Coder, Lexicon};
use crate::lines::Files;
use crate::options::DataOptions;
use crate::roles::{Roles, assign, bind_condition, label_columns};
use crate::scan::{Labels, Scan, TestRows};
use crate::side_tables::SideTables;
use crate::sink::{Sink, Tallied};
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
    reference: Option<InputFile>,
    pub side_tables: SideTables,
}

pub(crate) struct Scanned {
    pub columns: Columns,
    pub lexicons: Vec<Lexicon>,
    pub files: Files,
    /// Before a fractional split, all the rows. Here and below, a row's numbers are followed by its categories' codes.
    pub train: Tallied,
    pub test: Tallied,
    pub reference: Option<Tallied>,
}

/// A pass over a test or reference file, ready to start.
struct MatchedScan {
    scan: Scan,
    cursor: Cursor,
    sink: Sink,
}

impl MatchedScan {
    fn run(mut self, coder: &mut Coder, notices: &mut Notices) -> Result<Tallied> {
        self.scan.run(&mut self.cursor, coder, &mut self.sink, &mut Sink::pool(0), notices)?;
        self.sink.finish(&self.cursor.at.layout.file)
    }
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
            side_tables: SideTables::read(options, root)?,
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

    /// A labels file's columns, their number, and their names if they have any.
    fn open_labels(&self, source: &InputFile, notices: &mut Notices) -> Result<(Labels, usize, Vec<String>)> {
        let table = open_labels(source, &self.options.read_options(), notices)?;
        let columns = label_columns(&table.layout, self.options, notices)?;
        let names = table.layout.names.iter().flat_map(|names| columns.iter().map(|&column| names[column].clone()));
        let (count, names) = (columns.len(), names.collect());
        Ok((Labels::File(Box::new(table.select(Selection::of(columns)))), count, names))
    }

    pub fn scan(&self, notices: &mut Notices) -> Result<Scanned> {
        let options = self.options;
        // A row that holds the target's name is a header, whatever else it holds.
        let named = Vec::from_iter(options.targets().into_iter().filter(|name| name.parse::<f64>().is_err()));
        let expected = Some(&named[..]).filter(|named| !named.is_empty());
        let open = |notices: &mut Notices| open_table(&self.train, &options.read_options(), expected, notices);
        let mut table = open(notices)?;
        let test_table = self.open_libsvm_test(&mut table, notices)?;
        let (labels, targets_in_labels_file, label_names) = match &self.train_labels {
            Some(source) => self.open_labels(source, notices)?,
            None => (Labels::Inline, 0, Vec::new()),
        };
        let has_target = |TableReader { layout, .. }: TableReader| {
            let finder = ColumnFinder::new(&layout);
            named.iter().flat_map(|name| finder.named(name)).any(|&at| layout.holds_text(at).is_none())
        };
        let advise = |error: Error| match error.place().key.as_deref() {
            Some("target") if error.code() != Some(Code::TargetOfText) => {
                suggest_transposing(error, &self.train, &options.read_options(), expected, has_target)
            }
            _ => error,
        };
        let Roles { columns, lexicons, groups, weights, unspelt } =
            assign(&table.layout, options, label_names, &self.side_tables, notices).map_err(advise)?;
        let (numbers, categories) = columns.numbers_and_categories(&columns.feature_positions);
        let mut selection = Selection {
            droppable: numbers.len(),
            copied: categories.iter().copied().chain(groups).collect(),
            is_sparse: table.is_sparse(),
            ..Selection::of(numbers.iter().chain(&columns.target_positions).copied().chain(weights).collect())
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
        let may_lose_rows =
            weights.is_some() || self.side_tables.weights.as_ref().is_some_and(|all| all.contains(&0.0));
        if matches!(test_rows, TestRows::None) && categories.is_empty() && !may_lose_rows {
            self.offer_in_place(&table, &self.train_rows, &numbers, &mut train);
        }
        // The other files' columns are checked before the long read of the training file.
        let mut plan = |file, is_test| self.plan_matched(file, is_test, &columns, (&table.layout, weights), notices);
        let test_scan = self.test.as_ref().map(|source| plan((source, test_table), true)).transpose()?;
        let reference_scan = self.reference.as_ref().map(|source| plan((source, None), false)).transpose()?;

        let of_labels = if let Labels::File(labels) = &labels { &labels.at.layout } else { &table.layout };
        let files = Files { of_features: table.layout.row_pointer(), of_labels: of_labels.row_pointer() };
        let may_overlap = self.train_rows.is_some() && self.split.is_none();
        let (mut cursor, kept_rows, missing) = (table.select(selection), self.train_rows.clone(), options.missing);
        let scan = Scan {
            width: numbers.len(),
            side_tables: self.side_tables.clone(),
            labels,
            targets: targets_in_labels_file + columns.target_positions.len(),
            weight_slot: weights.map(|_| numbers.len() + columns.target_positions.len()),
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
        coder.warn_of_spellings(layout, &categories, notices);
        coder.close();
        if test_scan.as_ref().is_none_or(|matched| !matches!(matched.scan.labels, Labels::None)) {
            self.note_overlap(rows, &layout.file, notices);
        }
        let test = test_scan.map_or_else(|| test.finish(&layout.file), |matched| matched.run(&mut coder, notices))?;
        let reference = reference_scan.map(|matched| matched.run(&mut coder, notices)).transpose()?;
        Ok(Scanned { columns, lexicons: coder.lexicons, files, train: train.finish(&layout.file)?, test, reference })
    }

    /// A LIBSVM file ends at its own largest index, so the features are those that either of two such files has.
    fn open_libsvm_test(&self, train: &mut TableReader, notices: &mut Notices) -> Result<Option<TableReader>> {
        let (Some(source), Some(train_libsvm)) = (&self.test, train.layout.libsvm) else { return Ok(None) };
        let test = open_table(source, &self.options.read_options(), None, notices)?;
        let end = train_libsvm.first_index + train.layout.width - 1;
        if let Some(other) = test.layout.libsvm {
            train.cover(
                train_libsvm.first_index.min(other.first_index)..end.max(other.first_index + test.layout.width - 1),
            );
        }
        Ok(Some(test))
    }

    /// Matches the test file, or else the reference file, to the training `columns`. `table` is the file, if it is open already.
    fn plan_matched(
        &self,
        (source, table): (&InputFile, Option<TableReader>),
        is_test: bool,
        columns: &Columns,
        (train, train_weights): (&Layout, Option<usize>),
        notices: &mut Notices,
    ) -> Result<MatchedScan> {
        let (reading, names) = (self.options.read_options(), columns.feature_names());
        let mut table = table.map_or_else(|| open_table(source, &reading, names, notices), Ok)?;
        let located = columns.locate(&mut table, notices)?;
        let (layout, known) = (&table.layout, NameIndex::new(train.names.as_deref().unwrap_or_default()));
        // Test rows have weights if their file has that column too.
        let weights = train_weights.filter(|_| is_test).and_then(|at| match (&train.names, &layout.names) {
            (Some(names), Some(_)) => ColumnFinder::new(layout).named(&names[at]).first().copied(),
            _ => (layout.width == train.width).then_some(at),
        });
        layout.require_numbers(weights.as_slice())?;
        let is_new = |&column: &usize| layout.names.as_ref().is_some_and(|names| known.find(&names[column]).is_empty());
        let extra: Vec<usize> = located.extra.into_iter().filter(is_new).collect();
        if !extra.is_empty() {
            let (file, extra) = (&layout.file, layout.labels(extra));
            notices.note(text!("{file}: ignored columns that {} lacks: {extra}", training()));
        }
        let ((mut selected, copied), mut sink) =
            (columns.numbers_and_categories(&located.features), Sink::new(columns.width()));
        let (width, kept_rows) = (selected.len(), self.test_rows.clone().filter(|_| is_test));
        if copied.is_empty() && weights.is_none() {
            self.offer_in_place(&table, &kept_rows, &selected, &mut sink);
        }
        let (labels, targets) =
            if is_test { self.test_labels(&table, &located.targets, columns, notices)? } else { (Labels::None, 0) };
        selected.extend(located.targets.iter().filter(|_| matches!(labels, Labels::Inline)));
        let (missing, weight_slot) = (self.options.missing, weights.map(|_| selected.len()));
        selected.extend(weights);
        let scan =
            Scan { width, labels, targets, weight_slot, missing, kept_rows, rows_key: "test_rows", ..Scan::default() };
        let selection = Selection { copied, is_sparse: table.is_sparse(), ..Selection::of(selected) };
        Ok(MatchedScan { scan, cursor: table.select(selection), sink })
    }

    /// Where the test rows' labels are, and how many labels a row has.
    fn test_labels(
        &self,
        table: &TableReader,
        targets: &[usize],
        columns: &Columns,
        notices: &mut Notices,
    ) -> Result<(Labels, usize)> {
        if let Some(source) = &self.test_labels {
            let (labels, count, names) = self.open_labels(source, notices)?;
            for (name, target) in names.iter().zip(&columns.target_names).filter(|(a, b)| folded(a) != folded(b)) {
                notices.note(format!(
                    "{}: the test labels are called {}, not {}",
                    source.name,
                    quoted(name),
                    quoted(target)
                ));
            }
            return Ok((labels, count));
        } else if !targets.is_empty() {
            return table.layout.require_numbers(targets).map(|()| (Labels::Inline, targets.len()));
        }
        let why =
            if self.train_labels.is_some() { text!("no {}", key("test_labels")) } else { text!("no target column") };
        notices.note(text!(
            "{}: with {}, the test rows have no labels, and so no held-out scores",
            &table.layout.file,
            why
        ));
        Ok((Labels::None, 0))
    }

    /// An array needs no copy if it is certain that no row will be left out or changed.
    fn offer_in_place(&self, table: &TableReader, kept_rows: &Option<RowSet>, features: &[usize], sink: &mut Sink) {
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
