//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use subspan_engine::Size;
use subspan_runner::Shard;

use super::data_flags::{ProblemFlags, ReadFlags};
use super::overrides::Overrides;

pub const MAX_THREADS: u16 = 1024;

/// Bayesian regression in subspaces: what a projection costs, and which one to pick.
#[derive(Parser)]
#[command(name = "subspan", version, after_help = "Exit status: 0 on success, 2 for bad usage or input, 1 otherwise.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The number of threads, which does not change the results [default: OMP_NUM_THREADS, or else all cores]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=i64::from(MAX_THREADS)))]
    pub threads: Option<u16>,
    /// Load projections and generators from a Python file; repeat the flag for more files. Only the subspan command that pip installs can do this
    #[arg(long, global = true, value_name = "FILE.py")]
    pub plugin: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run experiments, and write their results, figures and report
    Run(Run),
    /// Validate experiments, and print the size of each job and the memory that it needs
    Check(Experiments),
    /// List the projections, generators and metrics, with their options
    List,
    /// Draw the figures and the report again from stored results, without running any trial
    Plot {
        /// A results folder
        dir: PathBuf,
        /// A TOML file with the [[figure]] tables to draw [default: the folder's experiment.toml]
        file: Option<PathBuf>,
    },
    /// Print stored results as a table for a paper
    Table(Table),
    /// Rank projections on your own data, and suggest how small k can be
    Compare(Box<Compare>),
    /// Fit a model with calibrated intervals, and save it as .npz
    Fit(Box<Fit>),
    /// Print a saved model's predictive mean and sd for each row of a file, as CSV
    Predict(Box<Predict>),
    /// Print a saved model's weights in the data's own units, as CSV
    Inspect(Inspect),
    /// Write a working experiment, projection or generator to start from
    #[command(subcommand)]
    New(New),
    /// Join the shards that `run --shard` saved into one set of results
    Merge {
        /// The folder that the shards were given as --out
        dir: PathBuf,
    },
    /// Submit an experiment to Slurm as a job array, with a merge job after it
    Slurm(Slurm),
    /// Print the JSON Schema of experiment files, for editors
    Schema,
    /// Print a completion script for a shell
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub enum New {
    /// Write a commented experiment file
    Experiment {
        /// The TOML file to write, which must not exist yet
        path: PathBuf,
    },
    /// Write a working projection and a study that uses it
    Projection(NewPlugin),
    /// Write a working generator of data and a study that uses it
    Generator(NewPlugin),
}

#[derive(Args)]
pub struct NewPlugin {
    /// The folder to write in. Experiment files will call the plugin by this folder's name
    pub path: PathBuf,
    /// Write a Python file, in place of a Rust crate
    #[arg(long)]
    pub python: bool,
    /// The copy of subspan that the new crate depends on [default: where this program was built from]
    #[arg(long, value_name = "PATH_OR_GIT_URL", conflicts_with = "python")]
    pub subspan: Option<String>,
}

#[derive(Args)]
pub struct Table {
    /// A results folder
    pub dir: PathBuf,
    /// The metric in the cells, or several, such as kl,rmse [default: kl, or else the first that was measured]
    #[arg(long, value_delimiter = ',')]
    pub metric: Vec<String>,
    /// Keep only these values of k, projection or a swept key, such as k=2,5; repeat the flag for more keys
    #[arg(long, value_name = "KEY=VALUE")]
    pub r#where: Vec<String>,
    /// How to write the table
    #[arg(long, value_enum, default_value_t = TableFormat::Latex)]
    pub format: TableFormat,
    /// Typeset what stands between dollar signs in a legend as maths [default: the experiment's `math` key]
    #[arg(long)]
    pub math: bool,
    /// Print dollar signs in a legend as plain text
    #[arg(long, overrides_with = "math")]
    pub no_math: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TableFormat {
    Latex,
    Markdown,
    Csv,
}

#[derive(Args)]
pub struct Experiments {
    /// Experiment files
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub overrides: Overrides,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub experiments: Experiments,
    /// The results folder; with several files, each goes in DIR/STEM [default: results/STEM]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Split the work into N shards and run only shard I, counting from 0; `subspan merge` joins the shards
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Start over, rather than resume from saved work
    #[arg(long)]
    pub fresh: bool,
}

#[derive(Args)]
pub struct Slurm {
    /// An experiment file
    pub file: PathBuf,
    /// The number of shards to split the work into, each a task of the job array
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=Shard::MAX_COUNT))]
    pub shards: u64,
    /// The results folder, which every node must see [default: results/STEM]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub overrides: Overrides,
    /// Print the scripts and the commands, and submit nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Passed to sbatch, such as --time=2:00:00 --cpus-per-task=8
    #[arg(last = true, value_name = "SBATCH_OPTIONS")]
    pub sbatch: Vec<String>,
}

#[derive(Args)]
pub struct Compare {
    /// Subspace sizes, such as 2,5 or 1..10 [default: every k if d ≤ 20; otherwise 1 to 10, then wider steps up to 50]
    #[arg(long, value_name = "K,...")]
    pub k: Vec<String>,
    /// A projection to rank; repeat the flag for more [default: pca, pls, gaussian, achlioptas, sparse, optimal,
    /// optimal-train and any plugins; with --reference, also optimal-reference]
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub projection: Vec<String>,
    /// How many times to draw each random projection, and to repeat --cv [default: 30; 5 with --cv, or for very large problems]
    #[arg(long, value_name = "N")]
    pub trials: Option<u32>,
    /// The largest divergence from the full model (kl_pointwise, in nats per row) at which a subspace counts as faithful
    #[arg(long, value_name = "NATS", default_value_t = subspan_engine::USUAL_TOLERANCE, allow_negative_numbers = true)]
    pub tolerance: f64,
    /// The results folder [default: results/STEM]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub problem: ProblemFlags,
}

#[derive(Args)]
pub struct Fit {
    /// The projection: any in `subspan list`, optimal-train or optimal-reference
    #[arg(long, value_name = "KIND", default_value = "pls")]
    pub projection: String,
    /// The size of the subspace: a number, best or auto. best tunes k and the prior for accuracy, and auto picks a small k by cross-validation [default: best]
    #[arg(long, value_name = "K", value_parser = parse_k)]
    pub k: Option<(Size, u32)>,
    /// Whether the predictive sds come from the subspace or from the full model [default: full, if that fits in memory]
    #[arg(long, value_parser = ["subspace", "full"])]
    pub variance: Option<String>,
    /// Fail if the predictive sds cannot be calibrated, that is, scaled to the errors on held-out rows [default: calibrate, and only warn if that is impossible]
    #[arg(long)]
    pub calibrate: bool,
    /// Do not calibrate: keep the model's own predictive sds, with Gaussian intervals
    #[arg(long, overrides_with = "calibrate")]
    pub no_calibrate: bool,
    /// Where to save the model
    #[arg(long, value_name = "MODEL.npz")]
    pub out: PathBuf,
    #[command(flatten)]
    pub problem: ProblemFlags,
}

#[derive(Args)]
pub struct Predict {
    /// A model from `subspan fit`
    #[arg(value_name = "MODEL.npz")]
    pub model: PathBuf,
    /// The rows to predict, or - for standard input. Columns are matched by name, and extra ones are ignored
    pub file: String,
    /// Add the columns lower and upper: the interval that holds the label with this probability, such as 0.95
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    pub interval: Option<f64>,
    /// Input columns to copy to the front of the output, such as an id; repeat the flag, or separate them with commas
    #[arg(long, value_name = "COLS")]
    pub keep: Vec<String>,
    /// Add the columns t2, q and outside: the row's distance from the training rows within the subspace, its squared distance from the subspace, and whether either is beyond its limit
    #[arg(long)]
    pub diagnose: bool,
    /// With --diagnose, also draw q against t2, as .svg, .png or .pdf
    #[arg(long, value_name = "FILE", requires = "diagnose")]
    pub figure: Option<PathBuf>,
    #[command(flatten)]
    pub reading: ReadFlags,
}

#[derive(Args)]
pub struct Inspect {
    /// A model from `subspan fit`
    #[arg(value_name = "MODEL.npz")]
    pub model: PathBuf,
    /// The target to show, if the model has several [default: all]
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    /// In place of the weights, print the error curve by which the fit chose k, or chose the penalty σ²/λ²
    #[arg(long, value_parser = ["k", "penalty"], num_args = 0..=1, default_missing_value = "k", conflicts_with_all = ["basis", "figure"])]
    pub curve: Option<String>,
    /// Add a column for each basis vector of the subspace. These apply to the features after preprocessing
    #[arg(long)]
    pub basis: bool,
    /// Also draw the weights, as .svg, .png or .pdf
    #[arg(long, value_name = "FILE")]
    pub figure: Option<PathBuf>,
}

fn parse_k(text: &str) -> Result<(Size, u32), &'static str> {
    match text {
        "auto" => Ok((Size::Auto, 1)),
        "best" => Ok((Size::Best, 1)),
        _ => text.parse().map(|k| (Size::Given, k)).or(Err("give a whole number, best or auto")),
    }
}
