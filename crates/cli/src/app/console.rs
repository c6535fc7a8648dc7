//! Results go to standard output; progress and notices go to standard error.

use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use subspan_message::{Notice, Voice, inert, printable};

/// A run shorter than this shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(300);

/// The reader of standard output has all that it wants, which is no error.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct ClosedPipe;

/// Writes lines for a person to read. They may hold users' text.
pub fn say(text: &str) -> Result<()> {
    emit(&inert(text))
}

/// Writes lines for a program to read, as they are.
pub fn emit(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{}", text.strip_suffix('\n').unwrap_or(text)).and_then(|()| out.flush()).map_err(|error| match error
        .kind()
    {
        ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => anyhow!("cannot write to standard output: {error}"),
    })
}

/// As [`say`], for a command that has more to do even if nobody reads on.
pub fn say_in_passing(text: &str) -> Result<()> {
    say(text).or_else(|error| if error.is::<ClosedPipe>() { Ok(()) } else { Err(error) })
}

fn tell(kind: &str, message: &str) {
    // There is nowhere left to report that standard error failed.
    let _ = writeln!(io::stderr(), "{kind}: {message}");
}

pub fn note(message: &str) {
    tell("note", &printable(message));
}

pub fn warn(message: &str) {
    tell("warning", &printable(message));
}

pub fn pass_on(notices: &[Notice], voice: Voice) {
    for Notice { is_warning, text } in notices {
        tell(if *is_warning { "warning" } else { "note" }, &text.worded(voice));
    }
}

pub fn fail(error: &anyhow::Error, voice: Voice) {
    let message = match error.downcast_ref::<subspan_message::Error>() {
        Some(error) => error.worded(voice),
        None if error.downcast_ref().is_some_and(subspan_results::Error::is_about_the_place) => {
            printable(&format!("{error} --out names the folder."))
        }
        None => printable(&error.to_string()),
    };
    tell("error", &message);
}

/// As clap's own exit, but clap would repeat any argument in full.
pub fn exit_on_usage(error: &clap::Error) -> ! {
    let message = error.render().to_string();
    let is_plain = |argument: std::ffi::OsString| argument.to_str().is_some_and(|text| printable(text) == text);
    if !error.use_stderr() || std::env::args_os().all(is_plain) {
        error.exit();
    }
    let _ = write!(io::stderr(), "{}", printable(&message));
    std::process::exit(error.exit_code())
}

/// The name that this program was started by, which is not `subspan` for a plugin's binary.
pub fn program_name() -> String {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    path.file_stem().map_or("subspan".into(), |stem| stem.to_string_lossy().into_owned())
}

/// Set by the first Ctrl-C or SIGTERM. A second one ends the process at once.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // Without a handler the signal acts as a kill, which a run also survives.
        let _ = flag::register_conditional_default(signal, interrupted.clone())
            .and_then(|_| flag::register(signal, interrupted.clone()));
    }
    interrupted
});

/// Shows a run's progress, on a terminal only, and passes on requests to stop.
pub struct Watcher {
    bar: ProgressBar,
    started: Instant,
    interrupted: Arc<AtomicBool>,
}

impl Watcher {
    pub fn new() -> Watcher {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {elapsed} so far, {eta} left");
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr())
            .with_style(style.unwrap_or(ProgressStyle::default_bar()));
        Watcher { bar, started: Instant::now(), interrupted: INTERRUPTED.clone() }
    }
}

impl subspan_engine::Observer for Watcher {
    fn progress(&self, done: u64, total: u64) {
        if self.started.elapsed() < BAR_DELAY {
            return;
        }
        let is_first = self.bar.length().is_none();
        self.bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        if is_first {
            // Resumed blocks say nothing about the speed.
            self.bar.reset_eta();
        }
    }

    fn is_cancelled(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    /// The work is saved, so the user need not wait for a long factorisation to end.
    fn stopping(&self, error: &subspan_message::Error) {
        self.bar.finish_and_clear();
        tell("error", &error.clone().remedy("the same command resumes from there").worded(Voice::Flags));
        std::process::exit(1)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
