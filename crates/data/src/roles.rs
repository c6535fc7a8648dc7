//! Decides which of the training file's columns are features, targets, weights, and the split's subject.

use std::collections::HashSet;

use subspan_formats::{CellTest, ColumnFinder, Layout, Scalar, Scalars, Selection, folded};
use subspan_message::{Code, Error, Notices, Result, Text, by_front, counted, key, quoted, set, text};

use crate::columns::{Category, Columns};
use crate::lexicon::Lexicon;
use crate::options::DataOptions;
use crate::scan::{Operand, TestRows};
use crate::side_tables::SideTables;
use crate::split::Condition;

/// The columns that some words name as targets.
fn find_targets(finder: &ColumnFinder, layout: &Layout, words: &[String], notices: &mut Notices) -> Result<Vec<usize>> {
    let (mut columns, mut seen) = (Vec::new(), HashSet::new());
    for word in words {
        let column = finder.find(word, "target", notices)?;
        if !seen.insert(column) {
            let problem = text!("{}: {} names column {} twice", &layout.file, key("target"), layout.label(column));
            return Err(Error::setting("target", problem).remedy("name each once"));
        }
        columns.push(column);
    }
    Ok(columns)
}

/// The columns of a labels file that hold the labels.
pub(crate) fn label_columns(layout: &Layout, options: &DataOptions, notices: &mut Notices) -> Result<Vec<usize>> {
    let columns = match &options.targets()[..] {
        [] | [_] if layout.libsvm.is_some_and(|libsvm| libsvm.has_labels) => vec![0],
        [target] if layout.width == 1 => {
            if ColumnFinder::new(layout).find(target, "target", notices).is_err() && layout.names.is_some() {
                let (file, only) = (&layout.file, layout.label(0));
                notices.note(text!(
                    "{file}: the labels are its only column, {only}, though {} is {target}",
                    key("target")
                ));
            }
            vec![0]
        }
        [] if layout.width == 1 => vec![0],
        [] => {
            let (file, has) = (&layout.file, counted(layout.width, "column"));
            let may_be_one = layout.width == 2 && layout.names.is_none();
            let mut remedy = text!("pick the labels with {}: {}", key("target"), layout.choices());
            if may_be_one {
                remedy.push(text!("; or pass {} if it is one column with decimal commas", set("decimal", "comma")));
            }
            return Err(Error::setting("target", format!("{file} has {has}")).remedy(remedy));
        }
        words => find_targets(&ColumnFinder::new(layout), layout, words, notices)?,
    };
    require_labels(layout, &columns).map(|()| columns)
}

fn require_labels(layout: &Layout, targets: &[usize]) -> Result<()> {
    layout.require_numbers(targets).map_err(|error| {
        let remedy = "subspan predicts numbers, and not class names; give a target of numbers, such as 1 for one class \
                      and 0 for the others";
        error.remedy(remedy).blaming("target").coded(Code::TargetOfText)
    })
}

/// What each of the training file's columns is for.
pub(crate) struct Roles {
    pub columns: Columns,
    /// The lexicon of each column that may be a category.
    pub lexicons: Vec<Lexicon>,
    pub groups: Option<usize>,
    pub weights: Option<usize>,
    /// The features that hold neither numbers nor words, such as lists. They are refused in one message with any column
    /// of words that proves to be no category.
    pub unspelt: Vec<usize>,
}

/// The training file's features and targets. `label_names` are from the labels file, if there is one.
pub(crate) fn assign(
    layout: &Layout,
    options: &DataOptions,
    label_names: Vec<String>,
    side_tables: &SideTables,
    notices: &mut Notices,
) -> Result<Roles> {
    let (finder, file) = (ColumnFinder::new(layout), &layout.file);
    let targets = match (&options.train_labels, &options.targets()[..]) {
        (Some(_), _) => Vec::new(),
        (None, words) if let Some(libsvm) = layout.libsvm => {
            if !libsvm.has_labels {
                return Err(Error::in_file(file, " has no labels")
                    .remedy(text!("start each line with one, or give {}", key("train_labels"))));
            } else if !words.is_empty() {
                notices
                    .note(text!("{file}: a LIBSVM file's label is its first field, so {} is not used", key("target")));
            }
            vec![0]
        }
        (None, []) => {
            let ask =
                text!("{file}: name the column to predict with {}, or give {}", key("target"), key("train_labels"));
            return Err(Error::setting("target", ask).remedy(layout.choices()));
        }
        (None, words) => find_targets(&finder, layout, words, notices)?,
    };
    let mut dropped = named_columns(&finder, layout.width, ("drop", &options.drop), notices)?;
    let named = named_columns(&finder, layout.width, ("categorical", &options.categorical), notices)?;
    let mut find = |setting, word: &Option<Scalar>, has_side_table: bool| {
        word.as_ref()
            .filter(|_| !has_side_table)
            .map(|word| finder.find(&word.to_string(), setting, notices))
            .transpose()
    };
    let groups = find("groups", &options.groups, side_tables.groups.is_some())?;
    let weights = find("weights", &options.weights, side_tables.weights.is_some())?;
    let is_target = |column: Option<usize>| column.is_some_and(|column| targets.contains(&column));
    for (setting, is_target) in [
        ("categorical", targets.iter().any(|&target| named[target])),
        ("groups", is_target(groups)),
        ("weights", is_target(weights)),
    ] {
        if is_target {
            return Err(Error::setting(setting, text!("{file}: {} names the target", key(setting)))
                .remedy("name another column"));
        }
    }
    if let Some(groups) = groups {
        dropped[groups] = true;
        layout
            .require_numbers(&Vec::from_iter(Some(groups).filter(|&groups| !layout.is_spelt(groups))))
            .map_err(|error| error.blaming("groups"))?;
    }
    if let Some(weights) = weights {
        dropped[weights] = true;
        layout.require_numbers(&[weights]).map_err(|error| error.blaming("weights"))?;
    }
    for &target in &targets {
        if dropped[target] && layout.libsvm.is_none() {
            let problem = format!("{file}: column {} is the target", layout.label(target));
            return Err(Error::setting("drop", problem).remedy(text!("take it out of {}", key("drop"))));
        }
    }
    require_labels(layout, &targets)?;
    let first = usize::from(layout.libsvm.is_some());
    let mut features: Vec<usize> =
        (first..layout.width).filter(|&column| !dropped[column] && !targets.contains(&column)).collect();
    if features.is_empty() {
        let problem = format!(": of its {}, none is left as a feature", counted(layout.width, "column"));
        return Err(Error::in_file(file, problem).remedy(text!("check {} and {}", key("drop"), key("delimiter"))));
    }
    let is_unfit = |column: usize| !layout.is_spelt(column) || (!named[column] && layout.not_words.contains(&column));
    let unspelt: Vec<usize> = features.extract_if(.., |column| is_unfit(*column)).collect();
    let is_category = |column: &usize| named[features[*column]] || layout.holds_text(features[*column]).is_some();
    let categories: Vec<Category> =
        (0..features.len()).filter(is_category).map(|column| Category { column, ..Category::default() }).collect();
    if categories.is_empty() && !unspelt.is_empty() {
        return Err(layout.not_numbers(&unspelt, !features.is_empty()));
    }
    let lexicons = categories.iter().map(|category| Lexicon::of_category(named[features[category.column]])).collect();
    refuse_repeated_names(layout, &finder, &features)?;

    let names = layout.names.as_ref();
    let target_names = match names {
        _ if !label_names.is_empty() => label_names,
        Some(names) if !targets.is_empty() => targets.iter().map(|&target| names[target].clone()).collect(),
        _ => Vec::from_iter(layout.libsvm.filter(|_| options.targets().len() <= 1).map(|_| "label".into())),
    };
    // Numbers are what pandas calls unnamed columns, so such a name in both files means nothing.
    let twins = target_names.iter().filter(|name| name.parse::<f64>().is_err()).flat_map(|name| finder.named(name));
    for &twin in twins.filter(|twin| features.binary_search(twin).is_ok()) {
        let (label, dropping) = (layout.label(twin), layout.dropping(&[twin]));
        notices.note(text!(
            "{file}: column {label} is named like the labels but is a feature; {} leaves it out",
            dropping
        ));
    }
    let counters: Vec<usize> =
        layout.counters.iter().copied().filter(|at| features.binary_search(at).is_ok()).collect();
    if !counters.is_empty() {
        let (dropping, columns) = (layout.dropping(&counters), layout.labels(counters));
        notices.note(text!("{file}: column {columns} counts the rows but is a feature; {} leaves it out", dropping));
    }
    for &column in layout.written_as_categories.iter().filter(|&&at| !named[at] && features.binary_search(&at).is_ok())
    {
        notices.note(text!(
            "{file}: column {} was saved as a category, but is read as numbers unless {} names it",
            layout.label(column),
            key("categorical")
        ));
    }
    let columns = Columns {
        feature_names: names.map(|names| features.iter().map(|&column| names[column].clone()).collect()),
        target_names,
        source_width: layout.width,
        feature_positions: features,
        target_positions: targets,
        first_index: layout.libsvm.map(|libsvm| libsvm.first_index),
        categories,
    };
    Ok(Roles { columns, lexicons, groups, weights, unspelt })
}

/// For each column, whether a setting's `words` name it.
fn named_columns(
    finder: &ColumnFinder,
    width: usize,
    (setting, words): (&'static str, &Option<Scalars>),
    notices: &mut Notices,
) -> Result<Vec<bool>> {
    let mut is_named = vec![false; width];
    let entries: Vec<String> = words.iter().flat_map(Scalars::as_slice).map(ToString::to_string).collect();
    finder.find_listed(&entries, setting, notices)?.into_iter().for_each(|column| is_named[column] = true);
    Ok(is_named)
}

/// Later files are matched by name, so no two features may share one.
fn refuse_repeated_names(layout: &Layout, finder: &ColumnFinder, features: &[usize]) -> Result<()> {
    let Some(names) = &layout.names else { return Ok(()) };
    let mut seen = HashSet::new();
    // Of two twins, the one that holds numbers is kept.
    let (words, numbers): (Vec<usize>, Vec<usize>) =
        features.iter().partition(|&&column| layout.holds_text(column).is_some());
    let mut repeats: Vec<usize> =
        numbers.into_iter().chain(words).filter(|&column| !seen.insert(&names[column])).collect();
    repeats.sort_unstable();
    let Some(&first) = repeats.first() else { return Ok(()) };
    let mut remedy = text!("rename the repeats, leave them out with {}", layout.dropping(&repeats));
    remedy.push(by_front(text!(", or pass {} if that row is data", set("header", "no")), ""));
    Err(finder.repeated(&names[first], finder.named(&names[first])).remedy(remedy))
}

/// Finds the condition's column, and adds it to `selection` unless it is there already.
pub(crate) fn bind_condition(
    condition: &Condition,
    layout: &Layout,
    columns: &Columns,
    selection: &mut Selection,
    notices: &mut Notices,
) -> Result<TestRows> {
    let Condition { column: word, relation, value } = condition;
    let refuse = |problem: Text| Error::setting("split", text!("{}: {}", &layout.file, problem));
    let number = || {
        let truth = value.to_lowercase().parse::<bool>().ok().map(f64::from);
        value.parse::<f64>().ok().filter(|number| number.is_finite()).or(truth).ok_or_else(|| {
            refuse(text!(
                "{} compares column {} with {}, which is not a number",
                key("split"),
                quoted(word),
                quoted(value)
            ))
        })
    };
    let finder = ColumnFinder::new(layout);
    let target = columns.target_names.iter().position(|name| folded(name) == folded(word));
    if let Some(target) = target.filter(|_| finder.named(word).is_empty()) {
        return Ok(TestRows::Where(Operand::Label(target), *relation, number()?));
    }
    let column = finder.find(word, "split", notices)?;
    let slot = selection.columns.iter().position(|&selected| selected == column).unwrap_or_else(|| {
        selection.columns.push(column);
        selection.columns.len() - 1
    });
    let Some(holds) = layout.holds_text(column) else {
        return Ok(TestRows::Where(Operand::Slot(slot), *relation, number()?));
    };
    let test = CellTest::new(*relation, value).ok_or_else(|| {
        refuse(text!(
            "column {} does not hold numbers ({holds}), and {} is not a date or a time",
            layout.label(column),
            quoted(value)
        ))
        .remedy(text!("give {} == or !=, or a value such as 2012-01-31 or 2012-01-31 07:00", key("split")))
    })?;
    selection.cell_test = Some((column, test));
    Ok(TestRows::Flagged(slot))
}
