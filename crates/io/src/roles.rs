//! Decides which of the training file's columns are features, the target, and the split's subject.

use std::collections::HashMap;

use crate::error::{counted, quoted};
use crate::names::{ColumnFinder, folded};
use crate::scan::{Operand, TestRows};
use crate::split::{Condition, TextTest, is_iso_date};
use crate::table::{Layout, Selection};
use crate::{Columns, DataOptions, Error, Result, Scalars};

/// The column of a labels file that holds the labels.
pub(crate) fn label_column(layout: &Layout, options: &DataOptions, notices: &mut Vec<String>) -> Result<usize> {
    let column = match &options.target {
        Some(target) if layout.width == 1 => {
            if ColumnFinder::new(layout).find(&target.to_string(), "target", notices).is_err() && layout.names.is_some()
            {
                let (file, only) = (&layout.file, layout.label(0));
                notices.push(format!("{file}: the labels are its only column, {only}, though --target is {target}"));
            }
            0
        }
        None if layout.width == 1 => 0,
        Some(target) => ColumnFinder::new(layout).find(&target.to_string(), "target", notices)?,
        None => {
            let (file, has) = (&layout.file, counted(layout.width, "column"));
            let may_be_one = layout.width == 2 && layout.names.is_none();
            let or = if may_be_one { "; or pass --decimal comma if it is one column with decimal commas" } else { "" };
            let message = format!("{file} has {has}; pick the labels with --target: {}{or}", layout.choices());
            return Err(Error::in_option("target", message));
        }
    };
    layout.require_numbers(&[column], false).map_err(|error| error.blame("target"))?;
    Ok(column)
}

/// The training file's features and target. `label_name` is from the labels file, if there is one.
pub(crate) fn assign(
    layout: &Layout,
    options: &DataOptions,
    label_name: Option<String>,
    notices: &mut Vec<String>,
) -> Result<Columns> {
    let (finder, file) = (ColumnFinder::new(layout), &layout.file);
    let target = match (&options.train_labels, &options.target) {
        (Some(_), _) => None,
        (None, Some(target)) => Some(finder.find(&target.to_string(), "target", notices)?),
        (None, None) => {
            let ask = "name the column to predict with --target, or give --train-labels";
            return Err(Error::in_option("target", format!("{file}: {ask}; {}", layout.choices())));
        }
    };
    let dropped = dropped_columns(&finder, layout.width, options, notices)?;
    if let Some(target) = target {
        if dropped[target] {
            let message = format!("{file}: column {} is the target; take it out of --drop", layout.label(target));
            return Err(Error::in_option("drop", message));
        }
        layout.require_numbers(&[target], false).map_err(|error| error.blame("target"))?;
    }
    let features: Vec<usize> = (0..layout.width).filter(|&column| !dropped[column] && Some(column) != target).collect();
    if features.is_empty() {
        return Err(Error::Input(format!(
            "{file}: of its {}, none is left as a feature; check --drop and --delimiter",
            counted(layout.width, "column")
        )));
    }
    layout.require_numbers(&features, true)?;
    refuse_repeated_names(layout, &finder, target.iter().chain(&features))?;

    // Numbers are what pandas calls unnamed columns, so such a name in both files means nothing.
    let twins = label_name.iter().filter(|name| name.parse::<f64>().is_err()).flat_map(|name| finder.named(name));
    for &twin in twins.filter(|&&column| !dropped[column]) {
        let label = layout.label(twin);
        notices.push(format!("{file}: column {label} is named like the labels but is a feature; --drop leaves it out"));
    }
    let counters: Vec<usize> =
        layout.counters.iter().copied().filter(|at| features.binary_search(at).is_ok()).collect();
    if !counters.is_empty() {
        let columns = layout.labels(counters);
        notices.push(format!("{file}: column {columns} counts the rows but is a feature; --drop leaves it out"));
    }
    let names = layout.names.as_ref();
    Ok(Columns {
        feature_names: names.map(|names| features.iter().map(|&column| names[column].clone()).collect()),
        target_name: label_name.or_else(|| Some(names?[target?].clone())),
        source_width: layout.width,
        feature_positions: features,
        target_position: target,
    })
}

fn dropped_columns(
    finder: &ColumnFinder,
    width: usize,
    options: &DataOptions,
    notices: &mut Vec<String>,
) -> Result<Vec<bool>> {
    let mut dropped = vec![false; width];
    for entry in options.drop.iter().flat_map(Scalars::as_slice).map(ToString::to_string) {
        let words = if finder.named(&entry).is_empty() { entry.split(',').collect() } else { vec![entry.as_str()] };
        for word in words.into_iter().filter(|word| !word.trim().is_empty()) {
            dropped[finder.find(word, "drop", notices)?] = true;
        }
    }
    Ok(dropped)
}

fn refuse_repeated_names<'a>(
    layout: &Layout,
    finder: &ColumnFinder,
    used: impl Iterator<Item = &'a usize>,
) -> Result<()> {
    let Some(names) = &layout.names else { return Ok(()) };
    let mut seen = HashMap::new();
    for &column in used {
        if let Some(earlier) = seen.insert(&names[column], column) {
            return Err(Error::Input(format!(
                "{}; rename one, leave one out with --drop {}, or pass --header no if that row is data",
                finder.repeated(&names[column], &[earlier.min(column), earlier.max(column)]),
                column + 1
            )));
        }
    }
    Ok(())
}

/// Finds the condition's column, and adds it to `selection` unless it is there already.
pub(crate) fn bind_condition(
    condition: &Condition,
    layout: &Layout,
    columns: &Columns,
    selection: &mut Selection,
    notices: &mut Vec<String>,
) -> Result<TestRows> {
    let Condition { column: word, comparison, value } = condition;
    let refuse = |problem: String| Error::in_option("split", format!("{}: {problem}", layout.file));
    let number = || {
        let truth = value.to_lowercase().parse::<bool>().ok().map(f64::from);
        value.parse::<f64>().ok().filter(|number| number.is_finite()).or(truth).ok_or_else(|| {
            refuse(format!("--split compares column {} with {}, which is not a number", quoted(word), quoted(value)))
        })
    };
    let finder = ColumnFinder::new(layout);
    if finder.named(word).is_empty() && columns.target_name().is_some_and(|name| folded(name) == folded(word)) {
        return Ok(TestRows::Where(Operand::Label, *comparison, number()?));
    }
    let column = finder.find(word, "split", notices)?;
    let slot = selection.columns.iter().position(|&selected| selected == column).unwrap_or_else(|| {
        selection.columns.push(column);
        selection.columns.len() - 1
    });
    if layout.holds_text(column).is_none() {
        return Ok(TestRows::Where(Operand::Slot(slot), *comparison, number()?));
    }
    if comparison.is_ordered() && !is_iso_date(value.as_bytes()) {
        let label = layout.label(column);
        return Err(refuse(format!("column {label} holds text, so --split takes ==, != or a date such as 2012-01-31")));
    }
    selection.text_test = Some((column, TextTest { comparison: *comparison, value: value.clone() }));
    Ok(TestRows::Flagged(slot))
}
