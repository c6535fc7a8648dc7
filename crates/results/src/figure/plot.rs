//! From one table's keys to the panels that it draws.

use subspan_message::Result;

use super::axes::{Along, scaling};
use super::curves::{combination_count, combinations, curves};
use super::scope::Scope;
use super::selection::{Selection, select};
use super::{Curve, Key, Kind, MAX_BARS, MAX_CELLS, MAX_PANELS, MAX_SERIES, Scaling, Subject};
use crate::{Metric, Outline};

/// One panel, checked against an outline.
#[derive(Clone, Debug, PartialEq)]
pub struct Plot {
    /// What it draws.
    pub kind: Kind,
    /// The title of its `[[figure.panel]]`.
    pub title: Option<String>,
    /// Its value of each key in `panels`.
    pub facet: Vec<(Key, usize)>,
    /// The key on the horizontal axis.
    pub x: Key,
    /// The key on the vertical axis of a map.
    pub y: Option<Key>,
    /// For each key by its [`Key::slot`], the indices of the values that it shows.
    pub selection: Vec<Vec<usize>>,
    /// The lines or bars; the rivals in a winner map; the one source of a heat map.
    pub curves: Vec<Curve>,
    /// The quantiles over trials to show, in place of the standard error.
    pub band: Option<[f64; 2]>,
    /// The horizontal axis.
    pub x_scaling: Scaling,
    /// The vertical axis.
    pub y_scaling: Scaling,
    /// A heat map's colours.
    pub value_scaling: Scaling,
}

impl Plot {
    /// The indices of the values of `key` that it shows.
    pub fn kept(&self, outline: &Outline, key: Key) -> &[usize] {
        &self.selection[key.slot(outline)]
    }

    /// The metrics that it shows, without a floor that `floor` adds.
    pub fn metrics(&self, outline: &Outline) -> Vec<Metric> {
        self.kept(outline, Key::Metric).iter().map(|&index| outline.metrics[index]).collect()
    }
}

/// The panels of one table, and how many go in a row if `panels` makes a grid.
pub(super) fn plots(scope: &Scope) -> Result<(Vec<Plot>, Option<usize>)> {
    let outline = scope.outline;
    let kind = scope.keys.kind.unwrap_or_default();
    refuse_keys_of_other_kinds(scope, kind)?;
    let (x, y) = axis_keys(scope, kind)?;
    let axes: Vec<Key> = [x].into_iter().chain(y).collect();
    let (series, facets) = split_keys(scope, kind, &axes)?;
    let selection = select(scope, kind, &axes, &[&series[..], &facets].concat())?;
    check_all_shown(scope, kind, &selection, &[&axes[..], &series, &facets].concat())?;

    let along = |key: Key| match key.numbers(outline, &selection[key.slot(outline)]) {
        Some(numbers) if kind != Kind::Bars => Along::Numbers(numbers),
        _ => Along::Categories,
    };
    let whole = Plot {
        kind,
        title: scope.keys.title.clone(),
        facet: Vec::new(),
        x,
        y,
        curves: Vec::new(),
        band: band(scope, kind)?,
        x_scaling: scaling(scope, "x", &along(x))?,
        y_scaling: scaling(scope, "y", &y.map_or(Along::Metric, along))?,
        value_scaling: if kind == Kind::Heatmap {
            scaling(scope, "value", &Along::Metric)?
        } else {
            Scaling::default()
        },
        selection,
    };

    let count = combination_count(outline, &whole.selection, &facets);
    if count == 0 || count > MAX_PANELS {
        let message =
            format!("`panels` makes {count} panels, and a figure takes 1 to {MAX_PANELS}. Pick values with `where`.");
        return Err(scope.error("panels", message));
    }
    let mut plots = Vec::new();
    for facet in combinations(outline, &whole.selection, &facets) {
        let mut plot = whole.clone();
        for &(key, index) in &facet {
            plot.selection[key.slot(outline)] = vec![index];
        }
        plot.facet = facet;
        plot.curves = plot_curves(scope, &plot, &series)?;
        check_size(scope, &plot)?;
        plots.push(plot);
    }
    Ok((plots, facets.get(1).map(|&key| whole.kept(outline, key).len())))
}

fn band(scope: &Scope, kind: Kind) -> Result<Option<[f64; 2]>> {
    let message = match scope.keys.band.as_deref().filter(|_| !kind.is_map()) {
        None => return Ok(None),
        Some(&[low, high]) if 0.0 <= low && low < high && high <= 1.0 => {
            if scope.outline.keeps_trials {
                return Ok(Some([low, high]));
            }
            "`band` needs the value of every trial. Run the experiment with keep_trials = true.".to_owned()
        }
        Some(given) => {
            format!("`band` is {given:?}. Give two shares from 0 to 1, the lower first, such as [0.1, 0.9].")
        }
    };
    Err(scope.error("band", message))
}

fn refuse_keys_of_other_kinds(scope: &Scope, kind: Kind) -> Result<()> {
    if kind.is_map() {
        scope.refuse(&["series"], "a map has no series, though `panels` gives it a panel for each value")?;
        scope.refuse(&["band"], "a map shows only means")?;
    } else {
        scope.refuse(&["value"], "lines and bars take their metric from `y`")?;
    }
    if kind == Kind::Heatmap {
        return Ok(());
    }
    scope.refuse(&["value_label", "value_log", "value_range"], "only a heat map has a colour scale")
}

fn axis_keys(scope: &Scope, kind: Kind) -> Result<(Key, Option<Key>)> {
    let find = |option: &str, name: &str| {
        let allows = |key: Key| key.is_setting() || (key == Key::Projection && kind == Kind::Bars);
        scope.find_key(option, name, allows).map_err(|message| match name {
            "projection" if !kind.is_map() => {
                scope.error(option, "only bars take x = \"projection\". Add kind = \"bars\".")
            }
            _ => scope.error(option, message),
        })
    };
    let x = match &scope.keys.x {
        Some(name) => find("x", name)?,
        None if kind == Kind::Bars => Key::Projection,
        None => {
            let example = scope.outline.axes.first().map_or("k", |axis| &axis.key);
            return Err(scope.error("x", format!("`x` is missing. Name a swept key or k, such as x = \"{example}\".")));
        }
    };
    if !kind.is_map() {
        return Ok((x, None));
    }
    let y = match scope.keys.y.as_ref().map(|names| names.0.as_slice()) {
        Some([name]) if Metric::from_name(name).is_none() => find("y", name)?,
        _ => return Err(scope.error("y", "a map needs one swept key or \"k\" in `y`. Its metric goes in `value`.")),
    };
    if x == y {
        return Err(scope.error("y", format!("`x` and `y` are both `{}`. Use two keys.", x.name(scope.outline))));
    }
    if x.leader() == y.leader() {
        let (x, y) = (x.name(scope.outline), y.name(scope.outline));
        return Err(scope.error("y", format!("`{x}` and `{y}` move together, so they span no map. Use another key.")));
    }
    Ok((x, Some(y)))
}

/// The keys in `series` and in `panels`.
fn split_keys(scope: &Scope, kind: Kind, axes: &[Key]) -> Result<(Vec<Key>, Vec<Key>)> {
    let is_on_an_axis = |key: &Key| axes.iter().any(|axis| axis.leader() == key.leader());
    let off_the_axes = |option: &str, names| {
        let mut keys = scope.key_list(option, names)?;
        if let Some(key) = keys.iter().find(|key| is_on_an_axis(key))
            && scope.own.sets(option)
            && (option, *key) != ("series", Key::Projection)
        {
            let message = format!(
                "`{option}` names `{}`, which is on an axis or moves with one. Name another key.",
                key.name(scope.outline)
            );
            return Err(scope.error(option, message));
        }
        keys.retain(|key| !is_on_an_axis(key));
        Ok(keys)
    };
    let series = match (&scope.keys.series, kind) {
        (_, Kind::Heatmap) => Vec::new(),
        (_, Kind::Winner) | (None, _) => vec![Key::Projection],
        (Some(names), _) => off_the_axes("series", names)?,
    };
    let facets = scope.keys.panels.as_ref().map_or(Ok(Vec::new()), |names| off_the_axes("panels", names))?;
    if facets.len() > 2 {
        return Err(scope.error("panels", format!("`panels` has {} keys. Give one, or two for a grid.", facets.len())));
    }
    Ok((series, facets))
}

/// Refuses a key with several values that the panel does not show, so that none is silently averaged or picked.
fn check_all_shown(scope: &Scope, kind: Kind, selection: &Selection, shown: &[Key]) -> Result<()> {
    let outline = scope.outline;
    let metrics = &selection[Key::Metric.slot(outline)];
    for key in Key::all(outline).filter(|&key| shown.iter().all(|other| other.leader() != key)) {
        let kept = &selection[key.slot(outline)];
        let count = match key {
            Key::Metric if !kind.is_map() => continue,
            Key::Projection if !metrics.iter().any(|&index| outline.metrics[index].depends_on_projection()) => continue,
            Key::Projection if !kind.is_map() => kept.iter().filter(|&&index| index < outline.methods()).count(),
            _ => kept.len(),
        };
        if count > 1 {
            let name = key.name(outline);
            let quoted = if name.contains('.') { format!("\"{name}\"") } else { name.to_owned() };
            let first = match key.value(outline, kept[0]) {
                crate::Value::Word(word) => format!("{word:?}"),
                value => value.to_string(),
            };
            let options = if kind.is_map() { "`panels`" } else { "`series` or `panels`" };
            let message = format!(
                "`{name}` has {count} values, which the figure neither shows nor fixes. \
                 Add it to {options}, or fix it with where = {{ {quoted} = {first} }}."
            );
            return Err(scope.error("", message));
        }
    }
    Ok(())
}

fn plot_curves(scope: &Scope, plot: &Plot, series: &[Key]) -> Result<Vec<Curve>> {
    let outline = scope.outline;
    let mut metrics = plot.metrics(outline);
    let takes_floor = !plot.kind.is_map()
        && metrics.iter().any(|metric| matches!(metric, Metric::Kl | Metric::KlCov))
        && !metrics.contains(&Metric::KlPointwise);
    if scope.keys.floor == Some(true) && takes_floor && !metrics.contains(&Metric::KlFloor) {
        if !outline.metrics.contains(&Metric::KlFloor) {
            return Err(scope.error("floor", "`floor` needs `kl_floor`, which is not measured. Add it to `metrics`."));
        }
        metrics.push(Metric::KlFloor);
    }
    let varies = |&key: &Key| key.is_setting() && plot.kept(outline, key).len() > 1;
    let keys: Vec<Key> = series.iter().copied().filter(varies).collect();
    let mut count = combination_count(outline, &plot.selection, &keys);
    if count <= MAX_SERIES {
        let curves = curves(outline, &plot.selection, &metrics, &keys);
        count = curves.iter().filter(|curve| !matches!(curve.source, Subject::Floor | Subject::Full)).count();
        if count <= MAX_SERIES {
            return Ok(curves);
        }
    }
    let message = format!(
        "a panel would have {count} series, and at most {MAX_SERIES} can be told apart. Pick some with `where`, or use `panels`."
    );
    Err(scope.error("series", message))
}

fn check_size(scope: &Scope, plot: &Plot) -> Result<()> {
    let count = |key: Key| plot.kept(scope.outline, key).len();
    let series = plot.curves.len();
    let bars = if plot.x == Key::Projection { series } else { series * count(plot.x) };
    let cells = plot.y.map_or(0, |y| count(plot.x).saturating_mul(count(y)));
    let (key, message) = match plot.kind {
        _ if series == 0 || count(plot.x) == 0 => {
            ("where", "`where` leaves nothing to draw. Keep a projection that has this metric.".to_owned())
        }
        Kind::Winner if series < 2 => {
            ("kind", "a winner map compares projections, and this one has only one. Give it two or more.".to_owned())
        }
        Kind::Bars if bars > MAX_BARS => (
            "x",
            format!(
                "a panel would have {bars} bars, and takes at most {MAX_BARS}. Pick some with `where`, or draw lines."
            ),
        ),
        _ if cells > MAX_CELLS => {
            ("x", format!("a map would have {cells} cells, and takes at most {MAX_CELLS}. Pick values with `where`."))
        }
        _ => return Ok(()),
    };
    Err(scope.error(key, message))
}
