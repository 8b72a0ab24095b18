//! Every call that only Linux has.

use std::{collections::HashSet, fs, io, os::fd::OwnedFd};

use rustix::{
    fs::{MemfdFlags, memfd_create},
    process::{Pid, PidfdFlags, pidfd_open},
};
use tokio::io::Interest;

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub session: u32,
}

impl Process {
    /// `None` once it has exited.
    pub fn find(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name may hold anything, so fields are counted from its closing bracket.
        let fields = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        let mut fields = fields.split_whitespace();
        fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
        Some(Self {
            pid,
            parent: fields.next()?.parse().ok()?,
            session: fields.nth(1)?.parse().ok()?,
        })
    }

    /// The first words of its command line.
    pub fn arguments(pid: u32) -> Vec<String> {
        let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let words = line.split(|&byte| byte == 0).filter(|word| !word.is_empty()).take(8);
        words.map(|word| String::from_utf8_lossy(word).into_owned()).collect()
    }

    fn started_with(&self, variables: &HashSet<String>) -> bool {
        let environment = fs::read(format!("/proc/{}/environ", self.pid)).unwrap_or_default();
        let mut entries = environment.split(|&byte| byte == 0).flat_map(str::from_utf8);
        entries.any(|entry| variables.contains(entry))
    }
}

/// The processes in one of `sessions` or started with one of `variables` (as `NAME=VALUE`), and
/// all their descendants. Never this process.
pub fn process_trees(sessions: &HashSet<u32>, variables: &HashSet<String>) -> Vec<u32> {
    let names =
        fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let pids = names.filter_map(|name| name.to_str()?.parse().ok());
    let all = pids.filter(|&pid| pid != std::process::id()).filter_map(Process::find);
    let (roots, mut others): (Vec<_>, Vec<_>) = all.partition(|process| {
        sessions.contains(&process.session) || process.started_with(variables)
    });
    let mut found: HashSet<u32> = roots.iter().map(|process| process.pid).collect();
    loop {
        let before = found.len();
        others.retain(|process| !(found.contains(&process.parent) && found.insert(process.pid)));
        if found.len() == before {
            return found.into_iter().collect();
        }
    }
}

/// Returns when a process that is not our child exits.
pub async fn exit_of(pid: u32) {
    let handle =
        Pid::from_raw(pid.cast_signed()).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    if let Some(Ok(handle)) =
        handle.map(|handle| crate::readiness::watch(handle, Interest::READABLE))
    {
        let _ = handle.readable().await;
    }
}

/// A file in memory, which lasts as long as any process holds it.
pub fn memory_file(name: &str) -> io::Result<OwnedFd> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC)?)
}

/// glibc keeps freed pages in the middle of its heaps until asked.
pub fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and locks each heap itself.
    unsafe {
        libc::malloc_trim(0)
    };
}
