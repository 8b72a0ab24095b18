//! What processes have cost so far, by the kernel's account.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Proportional set size.
pub fn memory_mb(pids: &[u32]) -> f64 {
    total(pids, "smaps_rollup", "Pss") as f64 * 1024.0 / 1e6
}

pub fn written_mb(pids: &[u32]) -> f64 {
    total(pids, "io", "wchar") as f64 / 1e6
}

/// The time of every thread, ended or not, and of the children that each process has reaped.
pub fn cpu_seconds(pids: &[u32]) -> f64 {
    pids.iter().map(|pid| own_seconds(*pid) + children_seconds(*pid)).sum()
}

/// Context switches by thread, since threads come and go.
pub struct Switches(HashMap<PathBuf, u64>);

impl Switches {
    pub fn of(pids: &[u32]) -> Self {
        let threads = pids
            .iter()
            .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).expect("a live process"));
        let count = |thread: PathBuf| {
            let status = thread.join("status");
            let count = field(&status, "voluntary_ctxt_switches")?
                + field(&status, "nonvoluntary_ctxt_switches")?;
            Some((thread, count))
        };
        Self(threads.flatten().filter_map(|thread| count(thread.path())).collect())
    }

    pub fn since(&self, earlier: &Self) -> u64 {
        self.0
            .iter()
            .map(|(thread, count)| count.saturating_sub(*earlier.0.get(thread).unwrap_or(&0)))
            .sum()
    }
}

fn total(pids: &[u32], file: &str, name: &str) -> u64 {
    pids.iter()
        .map(|pid| field(format!("/proc/{pid}/{file}").as_ref(), name).expect("a live process"))
        .sum()
}

/// The number on the line `NAME: 123 …`.
fn field(file: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    value.split_whitespace().next()?.parse().ok()
}

fn own_seconds(pid: u32) -> f64 {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both pointers are to live values of the types that the calls write.
    let read = unsafe {
        libc::clock_getcpuclockid(pid.cast_signed(), &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0
    };
    assert!(read, "process {pid} ended during a measure");
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn children_seconds(pid: u32) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("a live process");
    let after_name = stat.rsplit(") ").next().unwrap_or_default();
    // cutime and cstime
    let ticks =
        after_name.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().expect("a number"));
    ticks.sum::<f64>() / TICKS_PER_SECOND
}
