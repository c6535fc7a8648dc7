//! The memory that this process may have, as far as the system says.

use std::fs::read_to_string;
use std::path::Path;

use subspan_message::{Error, Result};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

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

/// The machine's memory and its swap space.
fn installed() -> Option<f64> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything())).ok()?;
    (system.total_memory() > 0).then(|| (system.total_memory() + system.total_swap()) as f64)
}

/// The bytes that this process may have. Only Linux tells of limits below what is installed.
pub(crate) fn memory() -> f64 {
    let limits = Path::new("/proc/self/limits");
    let all =
        [installed(), group_limit(), number_after(limits, "Max address space"), number_after(limits, "Max data size")];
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

#[test]
fn every_system_tells_its_memory() {
    assert!(installed().is_some_and(|bytes| bytes > 1e8) && check(1e18).is_err());
}
