//! The sweep's grid, and the options that each table has at its points.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use subspan_message::{Text, counted};
use subspan_projection::Projection;
use subspan_projection::host::{OptionsError, Plugin};
use subspan_results::Axis;
use toml::{Table, Value};

use crate::experiment::{MOST_POINTS, ModelSettings, Values, ZIP, is_top_level, misplaced, scalar, sweep_hint};
use crate::options::{OptionList, explain, join, unknown};
use crate::{Error, Result};

/// A table whose options can be swept: `[data]`, `[model]` or one `[[projection]]`.
pub(crate) struct Section {
    /// The section's key in the experiment, such as `projection.1`.
    pub key: String,
    /// The section's name in `[sweep]`, such as `projection.random`.
    pub name: String,
    pub options: Table,
    pub kind: OptionList,
}

impl Section {
    /// A section whose key is its name.
    pub fn new(name: &str, options: Table, kind: OptionList) -> Section {
        Section { key: name.into(), name: name.into(), options, kind }
    }

    pub fn of_model(model: ModelSettings) -> Section {
        Section::new("model", Table::try_from(model).unwrap_or_default(), OptionList::of::<ModelSettings>())
    }

    pub fn unswept(&self) -> Variant<'_> {
        Variant { section: self, swept: Vec::new() }
    }

    fn unknown_option(&self, option: &str) -> Option<String> {
        let kind_keys = self.kind.options.iter().map(|setting| setting.key.as_str());
        let shared = if self.key.starts_with("projection") { <dyn Projection>::RESERVED_KEYS } else { &[] };
        (!kind_keys.clone().any(|key| key == option)).then(|| {
            misplaced(option).unwrap_or_else(|| unknown("key", option, kind_keys.chain(shared.iter().copied())))
        })
    }
}

struct Swept {
    key: String,
    section: usize,
    option: String,
    /// The index of the key's axis. Keys that move together share one axis.
    axis: usize,
    values: Vec<Value>,
}

pub(crate) struct Sweep {
    pub sections: Vec<Section>,
    swept: Vec<Swept>,
    pub axes: Vec<Axis>,
    /// The value of `zip`, as it was given.
    zip: Option<Values>,
}

/// A section's options at some sweep points.
pub(crate) struct Variant<'a> {
    section: &'a Section,
    /// Each swept key of the section, with its value here.
    swept: Vec<(&'a Swept, &'a Value)>,
}

impl Sweep {
    /// Checks the `given` sweep. `ks` are the values of k in their given order, which matters if k is zipped.
    pub fn new(sections: Vec<Section>, given: &IndexMap<String, Values>, zip: &Zip, ks: &[Value]) -> Result<Self> {
        for section in &sections {
            if let Some((option, message)) =
                section.options.keys().find_map(|key| Some((key, section.unknown_option(key)?)))
            {
                return Err(Error::setting(&join(&section.key, option), message));
            }
        }
        let (mut swept, mut axes, mut points) = (Vec::new(), Vec::<Axis>::new(), 1_usize);
        let own_axis = |key: &str, values: &[Value]| Axis::new(key, values.iter().filter_map(scalar).collect());
        let axis_of = |axes: &[Axis], key: &str| {
            zip.list_of(key).and_then(|list| axes.iter().position(|axis| list.contains(&axis.key)))
        };
        for (key, values) in given.iter().filter(|(key, _)| *key != ZIP && (*key != "k" || zip.list_of("k").is_none()))
        {
            let place = format!("sweep.{key}");
            let (name, option) = key.rsplit_once('.').unwrap_or(("", key));
            let found = sections.iter().enumerate().find(|(_, section)| section.name == name);
            let Some((section, setting)) = found.and_then(|(index, section)| Some((index, section.kind.find(option)?)))
            else {
                return Err(Error::setting(&place, unsweepable(&sections, key, option)));
            };
            let list = if zip.list_of(key).is_some() { Values::listed } else { Values::expand };
            let (values, axis) = (list(values, &place, setting.is_integer)?, axis_of(&axes, key).unwrap_or(axes.len()));
            match axes.get_mut(axis) {
                Some(leader) => leader.zipped.push(own_axis(key, &values)),
                None => {
                    points = points.saturating_mul(values.len());
                    axes.push(own_axis(key, &values));
                }
            }
            if points > MOST_POINTS {
                return Err(Error::setting(
                    &place,
                    format!("this makes {points} sweep points; the limit is {MOST_POINTS}"),
                ));
            }
            swept.push(Swept { key: key.clone(), section, option: option.into(), axis, values });
        }
        if let Some(axis) = axis_of(&axes, "k") {
            axes[axis].zipped.push(own_axis("k", ks));
        }
        axes.iter().filter(|axis| !axis.zipped.is_empty()).try_for_each(check_zipped)?;
        Ok(Sweep { sections, swept, axes, zip: given.get(ZIP).cloned() })
    }

    /// `[sweep]` with every range written out.
    pub fn written_out(&self) -> IndexMap<String, Values> {
        let lists = self.swept.iter().map(|swept| (swept.key.clone(), Values::List(swept.values.clone())));
        lists.chain(self.zip.clone().map(|zip| (ZIP.to_owned(), zip))).collect()
    }

    /// A section's distinct variants, and which one each of the `points` (their coordinates) has.
    pub fn variants(&self, section: usize, points: &[Vec<usize>]) -> (Vec<Variant<'_>>, Vec<usize>) {
        let of_section: Vec<&Swept> = self.swept.iter().filter(|swept| swept.section == section).collect();
        let (mut variants, mut known) = (Vec::new(), HashMap::new());
        let index_of = |point: &Vec<usize>| {
            *known.entry(of_section.iter().map(|swept| point[swept.axis]).collect::<Vec<_>>()).or_insert_with(|| {
                let swept = of_section.iter().map(|&swept| (swept, &swept.values[point[swept.axis]])).collect();
                variants.push(Variant { section: &self.sections[section], swept });
                variants.len() - 1
            })
        };
        let indices = points.iter().map(index_of).collect();
        (variants, indices)
    }

    /// The options that are the same in all of a section's filled-in variants, and are not swept.
    pub fn common<'t>(&self, section: usize, mut filled: impl Iterator<Item = &'t Table>) -> Table {
        let mut common = filled.next().cloned().unwrap_or_default();
        filled.for_each(|other| common.retain(|key, value| other.get(key) == Some(value)));
        common.retain(|key, _| !self.swept.iter().any(|swept| swept.section == section && swept.option == key));
        common
    }
}

fn unsweepable(sections: &[Section], key: &str, option: &str) -> String {
    if key == "k" {
        return "k is not swept here; give it a list or a range at the top of the file, or name it in `zip`".into();
    } else if is_top_level(key) {
        return format!("`{key}` cannot be swept; give it one value as a top-level key, above the first [table]");
    } else if <dyn Projection>::RESERVED_KEYS.contains(&option) {
        return format!("`{option}` cannot be swept; write a table or an experiment for each value");
    }
    let of = |section: &Section| {
        Vec::from_iter(section.kind.options.iter().map(|setting| join(&section.name, &setting.key)))
    };
    let known: Vec<String> = sections.iter().flat_map(of).collect();
    unknown("key", key, known.iter().map(String::as_str))
}

impl Variant<'_> {
    pub fn options(&self) -> Table {
        let mut options = self.section.options.clone();
        options.extend(self.swept.iter().map(|(swept, value)| (swept.option.clone(), (*value).clone())));
        options
    }

    /// Blames the key that gives `option` its value here, in the section or in the sweep.
    pub fn blame(&self, option: &str, error: Error) -> Error {
        let swept = self.swept.iter().find(|(swept, _)| swept.option == option);
        error.placed(|place| {
            place.key =
                Some(swept.map_or(join(&self.section.key, option), |(swept, _)| format!("sweep.{}", swept.key)));
            place.value =
                swept.map(|(_, value)| value.as_float().map_or(value.to_string(), |number| format!("{number:?}")));
        })
    }

    pub fn error(&self, option: &str, problem: impl Into<Text>) -> Error {
        self.blame(option, Error::setting(option, problem))
    }

    /// A file's own message names its place, so a key is added only when an option is to blame.
    pub fn file_error(&self, error: Error) -> Error {
        match error.place().key.clone() {
            Some(option) => self.blame(&option, error),
            None => error,
        }
    }

    pub fn options_error(&self, error: &OptionsError) -> Error {
        let (option, section) = (&error.key, self.section);
        let hint = section.options.get(option).and_then(|given| sweep_hint(&section.name, option, given));
        self.error(option, explain(error)).remedy(hint.unwrap_or_default())
    }
}

/// The lists of `zip`.
#[derive(Default)]
pub(crate) struct Zip(Vec<Vec<String>>);

fn unzippable(problem: impl Into<String>) -> Error {
    Error::setting("sweep.zip", problem.into())
}

impl Zip {
    pub fn new(sweep: &IndexMap<String, Values>) -> Result<Zip> {
        let Some(given) = sweep.get(ZIP) else { return Ok(Zip::default()) };
        let lists = toml::Value::try_from(given).ok().and_then(|value| value.try_into::<Vec<Vec<String>>>().ok());
        let lists =
            lists.ok_or_else(|| unzippable("give lists of keys within a list, such as [[\"data.n\", \"k\"]]"))?;
        let (known, mut seen) = (|| sweep.keys().map(String::as_str).filter(|&key| key != ZIP), HashSet::new());
        for key in lists.iter().flatten() {
            if key != "k" && known().all(|other| other != key) {
                let choices = unknown("key", key, known().chain(["k"]));
                return Err(unzippable(format!("{key} has no values in [sweep]: {choices}")));
            } else if !seen.insert(key) {
                return Err(
                    unzippable(format!("{key} is zipped twice")).remedy("put all that move with it in one list")
                );
            }
        }
        if lists.iter().any(|list| list.len() < 2) {
            return Err(unzippable("each list needs at least two keys"));
        }
        Ok(Zip(lists))
    }

    /// The list that holds a key.
    pub fn list_of(&self, key: &str) -> Option<&[String]> {
        self.0.iter().find(|list| list.iter().any(|other| other == key)).map(Vec::as_slice)
    }
}

/// Refuses keys that move together unless they have equally many values, in distinct combinations.
fn check_zipped(axis: &Axis) -> Result<()> {
    let count = axis.values.len();
    if let Some(odd) = axis.zipped.iter().find(|member| member.values.len() != count) {
        let problem = format!("{} has {}, and {} has {}", axis.key, counted(count, "value"), odd.key, odd.values.len());
        return Err(unzippable(problem).remedy("give keys that move together equally many"));
    }
    let mut seen = HashSet::new();
    let combinations = (0..count).map(|index| {
        Vec::from_iter(axis.members().map(|member| format!("{} = {}", member.key, member.values[index]))).join(", ")
    });
    match combinations.into_iter().find(|combination| !seen.insert(combination.clone())) {
        Some(repeated) => Err(unzippable(format!("{repeated} is given twice")).remedy("keep one")),
        None => Ok(()),
    }
}
