//! What only Linux offers.

/// The session of a process, then its parent's, and so on. A pane's program leads a session, so a
/// process is in the first pane whose pid is among these.
pub fn sessions_above(pid: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Process::find(pid), |process| Process::find(process.parent))
        .take(256)
        .map(|process| process.session)
}

struct Process {
    parent: u32,
    session: u32,
}

impl Process {
    fn find(pid: u32) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name may hold anything, so fields are counted from its closing bracket.
        let fields = stat.rsplit(|&byte| byte == b')').next()?;
        let mut fields = str::from_utf8(fields).ok()?.split_whitespace();
        Some(Self { parent: fields.nth(1)?.parse().ok()?, session: fields.nth(1)?.parse().ok()? })
    }
}
