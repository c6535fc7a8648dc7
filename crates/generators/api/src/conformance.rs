//! The checks that every generator should pass.
//!
//! | Name | Holds when |
//! |---|---|
//! | `runs` | The generator gives its sizes, inputs and labels, with no error or panic. |
//! | `shape` | The inputs and labels have those sizes, in every trial. |
//! | `finite` | No value is infinite or NaN. |
//! | `same-seed` | The same draws give the same values, in whichever order the parts are asked for. |
//! | `fresh-rows` | The training, test and reference rows do not repeat each other's draws. |
//! | `sharing` | A part stays the same when an option that it `ignores` changes. |

use faer::Mat;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use subspan_projection::conformance::Failures;
use subspan_projection::host::{Fault, OptionsError, failures, guard};
use toml::{Table, Value};

use crate::host::{self, Checked, Configured, called};
use crate::{Draws, Generator, Side};

/// Runs every check on a generator with these options. Options that name files are not loaded.
pub fn check<G>(generator: &G) -> Result<(), Failures>
where
    G: Generator + Serialize + DeserializeOwned + schemars::JsonSchema + 'static,
{
    let schema = subspan_projection::host::inline_schema::<G>();
    match Table::try_from(generator) {
        Ok(options) => check_kind(&host::Entry::new("", "", schema, host::configure::<G>), options),
        Err(error) => failures(vec![("runs", format!("its options cannot be written as TOML: {error}"))]),
    }
}

/// As [`check`], for a registered kind with these options.
#[doc(hidden)]
pub fn check_kind(entry: &host::Entry, options: Table) -> Result<(), Failures> {
    let subject = match make(entry, options) {
        Ok(subject) => subject,
        Err(fault) => return failures(vec![("runs", fault.to_string())]),
    };
    let trials: Result<Vec<Drawn>, _> = (0..3).map(|trial| draw(&subject, trial, Side::ALL)).collect();
    let trials = match trials {
        Ok(trials) => trials,
        Err(failure) => return failures(vec![failure]),
    };
    let outcomes = [
        ("finite", finite(&trials)),
        ("same-seed", same_seed(&subject, &trials[0])),
        ("fresh-rows", fresh_rows(&trials)),
        ("sharing", sharing(entry, &subject, &trials[0])),
    ];
    failures(outcomes.into_iter().filter_map(|(name, outcome)| Some((name, outcome.err()?))).collect())
}

fn make(entry: &host::Entry, options: Table) -> Result<Checked, Fault> {
    let refused = |OptionsError { key, message }| Fault::Option { key, message };
    let configured: Configured = guard(|| entry.configure(options))?.map_err(refused)?;
    Checked::new(configured)
}

/// One trial's inputs and labels, for each side.
#[derive(Default)]
struct Drawn([(Option<Mat<f64>>, Vec<f64>); 3]);

impl Drawn {
    fn inputs(&self, side: Side) -> Option<&Mat<f64>> {
        self.0[side as usize].0.as_ref()
    }

    /// NaN equals itself here, since `finite` reports it.
    fn bits(&self, side: Side) -> (Vec<u64>, Vec<u64>) {
        let inputs =
            self.inputs(side).into_iter().flat_map(|inputs| inputs.col_iter().flat_map(|column| column.iter()));
        (
            inputs.map(|value| value.to_bits()).collect(),
            self.0[side as usize].1.iter().map(|label| label.to_bits()).collect(),
        )
    }
}

fn draw(subject: &Checked, trial: u64, order: [Side; 3]) -> Result<Drawn, (&'static str, String)> {
    let (draws, mut drawn) = (Draws::new(0, trial), Drawn::default());
    let failed = |fault: Fault| (if matches!(fault, Fault::Size(_)) { "shape" } else { "runs" }, fault.to_string());
    for side in order.into_iter().filter(|&side| subject.sizes.rows(side) > 0) {
        let inputs = subject.inputs(side, &draws).map_err(failed)?;
        let labels = subject.has_labels(side).then(|| subject.labels(side, inputs.as_ref(), &draws));
        drawn.0[side as usize] = (Some(inputs), labels.transpose().map_err(failed)?.unwrap_or_default());
    }
    Ok(drawn)
}

fn require(holds: bool, reason: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(reason.into()) }
}

fn finite(trials: &[Drawn]) -> Result<(), String> {
    let mut sides = trials.iter().flat_map(|drawn| Side::ALL.map(|side| drawn.bits(side)));
    let holds =
        sides.all(|(inputs, labels)| inputs.iter().chain(&labels).all(|&bits| f64::from_bits(bits).is_finite()));
    require(holds, "it returned an infinite or NaN value")
}

fn same_seed(subject: &Checked, first: &Drawn) -> Result<(), String> {
    let again = draw(subject, 0, [Side::Reference, Side::Test, Side::Train]).map_err(|(_, reason)| reason)?;
    let holds = Side::ALL.into_iter().all(|side| again.bits(side) == first.bits(side));
    require(holds, "the same seed gave two problems; keep no state, and use only the random numbers that it is given")
}

fn fresh_rows(trials: &[Drawn]) -> Result<(), String> {
    let first_row =
        |drawn: &Drawn, side| drawn.inputs(side).map(|inputs| Vec::from_iter(inputs.row(0).iter().copied()));
    let varies = |side| trials.iter().any(|drawn| first_row(drawn, side) != first_row(&trials[0], side));
    for (earlier, later) in [(Side::Train, Side::Test), (Side::Train, Side::Reference), (Side::Test, Side::Reference)] {
        let repeats = trials.iter().all(|drawn| first_row(drawn, earlier) == first_row(drawn, later));
        let problem = format!("its {} rows repeat its {} rows", called(later), called(earlier));
        require(!(varies(earlier) && repeats), problem + "; draw them from a stream of another name")?;
    }
    Ok(())
}

fn sharing(entry: &host::Entry, subject: &Checked, first: &Drawn) -> Result<(), String> {
    for (part, option) in &subject.declaration.ignored {
        let schema = entry.schema.pointer(&format!("/properties/{option}"));
        let schema = schema.ok_or_else(|| format!("it ignores `{option}`, which is none of its options"))?;
        let mut words = Vec::new();
        collect_words(schema, &mut words);
        for value in others(subject.options.get(option), words) {
            let mut options = subject.options.clone();
            options.insert(option.clone(), value.clone());
            // A value that the generator refuses, or at which it declares the part to differ, shares nothing.
            let Some(other) = make(entry, options).ok().filter(|other| other.key(*part) == subject.key(*part)) else {
                continue;
            };
            let same_inputs =
                |side| other.inputs(side, &Draws::new(0, 0)).is_ok_and(|inputs| Some(&inputs) == first.inputs(side));
            let same_labels = |side: Side| match &first.0[side as usize] {
                (Some(inputs), labels) if other.has_labels(side) && other.sizes.rows(side) == labels.len() => {
                    other.labels(side, inputs.as_ref(), &Draws::new(0, 0)).is_ok_and(|current| current == *labels)
                }
                _ => true,
            };
            let holds = match part.side() {
                Some(side) => subject.sizes.rows(side) == 0 || same_inputs(side),
                None => same_labels(Side::Train) && same_labels(Side::Test),
            };
            require(
                holds,
                format!("it says that {part:?} ignores `{option}`, but {option} = {value} changes that part"),
            )?;
        }
    }
    Ok(())
}

/// The words that a schema allows.
fn collect_words(schema: &serde_json::Value, words: &mut Vec<Value>) {
    let listed = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
    words.extend(listed.filter_map(|word| word.as_str()).map(Value::from));
    for inner in ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten() {
        collect_words(inner, words);
    }
}

/// Values to try in place of an option's `current` one.
fn others(current: Option<&Value>, mut values: Vec<Value>) -> Vec<Value> {
    values.extend(match current {
        Some(&Value::Integer(number)) => vec![Value::from(number.saturating_add(1)), (number - 1).into()],
        Some(&Value::Float(number)) => vec![Value::from(number + 0.25), (number - 0.25).into(), (0.5 * number).into()],
        Some(&Value::Boolean(flag)) => vec![Value::from(!flag)],
        _ => vec![Value::from(1), 2.into(), 0.5.into()],
    });
    values
}
