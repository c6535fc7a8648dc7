//! The memory that this process may have, as far as the system says.

use std::fs::read_to_string;
use std::path::Path;

use subspan_message::{Error, Result};

/// The number that follows `label` at the start of a line of `file`.
fn number_after(file: &Path, label: &str) -> Option<f64> {
    let text = read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
}

/// The least of the limits of this process's control group and of those above it. Containers and Slurm set them.
fn group_limit() -> Option<f64> {
    let (groups, mut limits) = (read_to_string("/proc/self/cgroup").ok()?, Vec::new());
    for line in groups.lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        limits.extend(groups.filter_map(|group| number_after(&Path::new(root).join(group).join(file), "")));
    }
    limits.into_iter().reduce(f64::min)
}

/// In bytes. It is infinite where the system does not say, as on any but Linux.
pub(crate) fn memory() -> f64 {
    let (totals, limits) = (Path::new("/proc/meminfo"), Path::new("/proc/self/limits"));
    let swap = number_after(totals, "SwapTotal:").unwrap_or(0.0);
    let installed = number_after(totals, "MemTotal:").map(|kilobytes| 1024.0 * (kilobytes + swap));
    let all =
        [installed, group_limit(), number_after(limits, "Max address space"), number_after(limits, "Max data size")];
    all.into_iter().flatten().fold(f64::INFINITY, f64::min)
}

/// Refuses a job that needs more bytes than this process may have.
pub(crate) fn check(bytes: f64) -> Result<()> {
    let available = memory();
    if bytes > available {
        let (needed, available) = (bytes / 1e9, available / 1e9);
        let problem =
            format!("the job needs about {needed:.2} GB of memory, but this process may have {available:.2} GB");
        return Err(Error::setting("data", problem)
            .remedy("use a smaller k or fewer rows or features, or run it where there is more"));
    }
    Ok(())
}
