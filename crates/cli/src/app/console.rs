//! Results go to standard output; progress and notices go to standard error.

use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// A run shorter than this shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(300);

/// The reader of standard output has all that it wants, which is no error.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct ClosedPipe;

/// Writes lines of results.
pub fn say(text: &str) -> Result<()> {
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

pub fn tell(kind: &str, message: &str) {
    // There is nowhere left to report that standard error failed.
    let _ = writeln!(io::stderr(), "{kind}: {message}");
}

pub fn note(message: &str) {
    tell("note", message);
}

pub fn warn(message: &str) {
    tell("warning", message);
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

impl subspan_runner::Observer for Watcher {
    fn notice(&self, message: &str) {
        note(message);
    }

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

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
