//! Shows the progress of long work on a terminal, and passes on requests to stop.

use std::cell::Cell;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use subspan_engine::Activity;
use subspan_message::{Voice, printable};

use super::console::print_tagged;

/// Work that is shorter than this shows nothing.
const DELAY: Duration = Duration::from_millis(300);

fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
    ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style)
}

fn step(activity: &Activity) -> String {
    activity.current().map_or(String::new(), |step| format!(": {}", printable(&step)))
}

/// Runs `work` and shows its current step. It is for work with nothing to save, which Ctrl-C ends at once.
pub fn showing_steps<T>(activity: &Activity, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let line = bar("{elapsed} so far{wide_msg}");
            while ended.recv_timeout(DELAY) == Err(RecvTimeoutError::Timeout) {
                line.set_message(step(activity));
            }
            if line.elapsed() >= DELAY {
                line.finish_and_clear();
            } else {
                line.set_draw_target(ProgressDrawTarget::hidden());
            }
        });
        let _working = working;
        work()
    })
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

/// Shows a run's progress, and passes on requests to stop.
pub struct RunProgress {
    bar: ProgressBar,
    started: Instant,
    interrupted: Arc<AtomicBool>,
    activity: Activity,
    /// The blocks that were resumed, which say nothing about the speed.
    resumed: Cell<Option<u64>>,
    /// When this run finished its first blocks, and the count of done blocks then. The first blocks include the set-up
    /// that all share, so the speed is measured from here.
    warm: Cell<Option<(Instant, u64)>>,
}

impl RunProgress {
    pub fn new(activity: Activity) -> RunProgress {
        let (bar, (resumed, warm)) = (bar("{bar:20} {percent:>3}%  {elapsed} so far{wide_msg}"), Default::default());
        RunProgress { bar, started: Instant::now(), interrupted: INTERRUPTED.clone(), activity, resumed, warm }
    }

    fn time_left(&self, done: u64, total: u64) -> Option<Duration> {
        let resumed = self.resumed.get().unwrap_or(done);
        self.resumed.set(Some(resumed));
        self.warm.set(self.warm.get().or((done > resumed).then(|| (Instant::now(), done))));
        let (since, before) = self.warm.get().filter(|&(since, before)| done > before && since.elapsed() >= DELAY)?;
        Some(since.elapsed().mul_f64((total - done) as f64 / (done - before) as f64).max(Duration::from_secs(1)))
    }
}

impl subspan_engine::Observer for RunProgress {
    fn progress(&self, done: u64, total: u64) {
        let left = self.time_left(done, total);
        if self.started.elapsed() < DELAY {
            return;
        }
        self.bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        let left = left.map_or(String::new(), |left| format!(", about {:#} left", HumanDuration(left)));
        self.bar.set_message(left + &step(&self.activity));
    }

    fn is_cancelled(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    /// The work is saved, so the user need not wait for a long factorisation to end.
    fn stopping(&self, error: &subspan_message::Error) {
        self.bar.finish_and_clear();
        print_tagged("error", &error.clone().remedy("the same command resumes from there").worded(Voice::Flags));
        std::process::exit(1)
    }
}

impl Drop for RunProgress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
