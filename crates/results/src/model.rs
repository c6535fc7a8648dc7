//! Results in memory.

use serde::{Deserialize, Serialize};

use subspan_message::{Code, Error, ErrorKind, Text, Voice};

use crate::{FULL_LABEL, Figure, Metric, NO_K, Outline, Verdict};

/// One line of `results.csv`, with its lines of `groups.csv`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The index of the sweep point.
    pub point: usize,
    /// The subspace size; d for the full model, and [`NO_K`] for another method.
    pub k: usize,
    /// A method's label, [`FULL_LABEL`] or [`PAPER_LABEL`](crate::PAPER_LABEL).
    pub projection: String,
    /// What was measured.
    pub metric: Metric,
    /// The mean over trials.
    pub mean: f64,
    /// Its standard error: 0 when nothing is random, and `None` after one random trial.
    pub se: Option<f64>,
    /// The mean of each group of trials.
    pub groups: Vec<f64>,
    /// Each trial's value, if those are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<f64>,
}

/// A sweep point that has no rows, since one of its trials failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedPoint {
    /// The index of the sweep point.
    pub point: usize,
    /// The trial, the point and the cause.
    pub message: String,
    /// What sort of thing went wrong. It is not stored, so results from a folder lack it.
    #[serde(skip)]
    pub kind: Option<ErrorKind>,
    /// The code of the cause, which is not stored either.
    #[serde(skip)]
    pub code: Option<Code>,
}

/// An input file and the checksum of its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// As the experiment names it.
    pub path: String,
    /// BLAKE3, in hexadecimal.
    pub blake3: String,
}

/// The sds that the evidence chose at one sweep point, for all of its trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// The index of the sweep point.
    pub point: usize,
    /// The sd of the labels' noise, σ.
    pub noise_sd: f64,
    /// The sd of the prior on each weight, λ.
    pub prior_sd: f64,
}

/// Wall-clock seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timings {
    /// Reading and checking the experiment and its files.
    pub plan_seconds: f64,
    /// Running trials, summed over shards.
    pub trial_seconds: f64,
}

/// Everything in a results folder, apart from what is drawn from it. It is written as the body of `run.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The axes, projections and metrics.
    pub outline: Outline,
    /// By point, then k, projection and metric; other methods' rows open each point, and the full model's close it.
    #[serde(default, skip_serializing)]
    pub rows: Vec<Row>,
    /// The text of `experiment.toml`. Its `[[figure]]` tables are the figures to draw.
    #[serde(default)]
    pub experiment: String,
    /// The version of subspan that computed the rows.
    pub program_version: String,
    /// The files that were read.
    #[serde(default)]
    pub inputs: Vec<Input>,
    /// The files of the plugins that it used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plugins: Vec<Input>,
    /// The estimated sds of each sweep point at which they were estimated once for all trials.
    #[serde(default)]
    pub fits: Vec<Fit>,
    /// What a reader of the numbers must know, such as an evidence with no finite maximum.
    #[serde(default)]
    pub warnings: Vec<Text>,
    /// The sweep points that failed, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailedPoint>,
    /// The answer, if the results are of a user's data with no sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// How long it took.
    #[serde(default)]
    pub timings: Timings,
}

impl Results {
    /// The row with these keys. The full model and other methods have one for every k.
    ///
    /// It is found by bisection, so the rows must be in order of point.
    pub fn find(&self, point: usize, k: usize, projection: &str, metric: Metric) -> Option<&Row> {
        let rows = self.rows_at(point);
        let suits_k = |row: &Row| [k, NO_K].contains(&row.k) || projection == FULL_LABEL;
        let is_wanted = |row: &&Row| row.metric == metric && row.projection == projection && suits_k(row);
        let from_k = &rows[rows.partition_point(|row| row.k < k)..];
        from_k.iter().take_while(|row| row.k == k).find(is_wanted).or_else(|| rows.iter().find(is_wanted))
    }

    /// The rows of one sweep point.
    pub fn rows_at(&self, point: usize) -> &[Row] {
        let from_point = &self.rows[self.rows.partition_point(|row| row.point < point)..];
        &from_point[..from_point.partition_point(|row| row.point == point)]
    }

    /// The warnings, with settings spelt as flags, keys or arguments, as `voice` says.
    pub fn worded_warnings(&self, voice: Voice) -> Vec<String> {
        self.warnings.iter().map(|warning| warning.worded(voice)).collect()
    }

    /// The error that names the sweep points that failed, if any did.
    pub fn failure(&self) -> Option<Error> {
        const MAX_NAMED: usize = 5;
        let (first, count) = (self.failures.first()?, self.failures.len());
        let mut problem =
            format!("{count} of {} sweep points failed, and the others are finished", self.outline.points());
        self.failures.iter().take(MAX_NAMED).for_each(|failed| problem += &format!("; {}", failed.message));
        if count > MAX_NAMED {
            problem += &format!("; and {} more, which a saved run.json names", count - MAX_NAMED);
        }
        Some(Error::new(first.kind.unwrap_or(ErrorKind::Numerical), problem).coded(first.code))
    }

    /// The `[[figure]]` tables of the stored experiment.
    pub fn figures(&self) -> Result<Vec<Figure>, Error> {
        #[derive(Deserialize)]
        struct Experiment {
            #[serde(default)]
            figure: Vec<Figure>,
        }
        let unreadable =
            |reason: String| Error::data(format!("the figures in experiment.toml cannot be read: {reason}"));
        let experiment = crate::parse_table(&self.experiment).map_err(unreadable)?.try_into::<Experiment>();
        experiment.map(|experiment| experiment.figure).map_err(|error| unreadable(error.to_string()))
    }
}
