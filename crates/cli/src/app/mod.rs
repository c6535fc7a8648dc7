//! The command line: arguments and glue.

mod args;
mod compare;
mod console;
mod data_flags;
mod error;
mod fit;
mod inspect;
mod launch;
mod list;
mod new;
mod overrides;
mod predict;
mod progress;
mod run;
mod slurm;
mod stored;

use anyhow::Result;
use args::{Cli, Command, MAX_THREADS, New};
use clap::{CommandFactory, Parser};
use console::{note, print_text};
use error::bad_input;
pub use launch::{Interpreter, Launch};
use subspan_message::{Error, Voice};

/// Runs the command that the arguments name, and returns the exit status.
pub(crate) fn main(launch: Launch) -> u8 {
    launch::begin(launch);
    let cli = Cli::try_parse_from(launch::arguments()).unwrap_or_else(|error| console::exit_on_usage(&error));
    let is_on_a_file =
        matches!(cli.command, Command::Run(_) | Command::Check(_) | Command::Slurm(_) | Command::Plot { .. });
    let voice = if is_on_a_file { Voice::Keys } else { Voice::Flags };
    subspan_message::panics::quieten();
    // A plugin's own faer calls must not change their last bits with the number of threads.
    faer::set_global_parallelism(faer::Par::Seq);
    match dispatch(cli) {
        Ok(()) => 0,
        Err(error) if error.is::<console::ClosedPipe>() => 0,
        Err(error) => {
            console::print_error(&error, voice);
            if error.downcast_ref().is_some_and(Error::is_input) { 2 } else { 1 }
        }
    }
}

/// Clusters and job runners say by `OMP_NUM_THREADS` how many cores a process may take.
fn default_threads() -> usize {
    let allowed = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    let threads = allowed.or_else(|| std::thread::available_parallelism().ok());
    threads.map_or(1, usize::from).min(MAX_THREADS.into())
}

fn dispatch(cli: Cli) -> Result<()> {
    let threads = cli.threads.map_or_else(default_threads, usize::from);
    // A program that built the pool before it called `main` keeps its own.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    let registry = launch::registry(&cli.plugin)?;
    registry.notices().for_each(|notice| note(notice));
    match cli.command {
        Command::Run(args) => run::run(&args, &registry, threads),
        Command::Check(args) => run::check(&args, &registry, threads),
        Command::Plot { dir, file } => stored::plot(&dir, file.as_deref(), &registry),
        Command::Table(args) => stored::table(&args),
        Command::Merge { dir } => stored::merge(&dir),
        Command::Slurm(_) if cli.threads.is_some() => {
            Err(bad_input("under Slurm the threads follow the allocation; end the command with -- --cpus-per-task=N"))
        }
        Command::Slurm(args) => slurm::submit(&args, &registry),
        Command::Compare(args) => compare::compare(&args, &registry, threads),
        Command::Fit(args) => fit::fit(&args, &registry),
        Command::Predict(args) => predict::predict(&args),
        Command::Inspect(args) => inspect::inspect(&args),
        Command::List => print_text(&list::catalogue(&registry)),
        Command::Schema => print_text(&format!("{:#}", subspan_runner::schema(&registry))),
        Command::New(New::Experiment { path }) => new::experiment(&path),
        Command::New(New::Projection(args)) => new::plugin(&new::PROJECTION, &args),
        Command::New(New::Generator(args)) => new::plugin(&new::GENERATOR, &args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), console::program_name(), &mut script);
            console::print_raw(&String::from_utf8_lossy(&script))
        }
    }
}
