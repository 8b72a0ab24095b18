//! Agents started by hand. One is an agent for as long as it has its pane's terminal.

use std::{path::Path, sync::Arc, time::Duration};

use muster_shared::{
    PaneId, Timestamp,
    config::Manifest,
    methods::Finding,
    state::{Agent, AgentState, PaneKind},
    text::one_line,
};
use rustix::process::Pid;

use super::{Agents, session::Session};
use crate::{linux::Process, panes::LivePane};

/// The foreground is looked at this long after output, and so never more often than this.
const GLANCE: Duration = Duration::from_millis(400);
const INTERPRETERS: [&str; 6] = ["node", "bun", "python", "sh", "bash", "dash"];

/// The process group that has a terminal, and the program that leads it.
#[derive(PartialEq)]
struct Foreground {
    group: Pid,
    program: String,
}

impl Foreground {
    fn of(pane: &LivePane) -> Option<Self> {
        let group = pane.foreground()?;
        let arguments = Process::arguments(group.as_raw_pid().cast_unsigned());
        Some(Self { group, program: program(&arguments)?.to_owned() })
    }
}

#[derive(PartialEq)]
enum Turnover {
    Settled,
    /// The last agent's session is winding up, so the next one's begins at the next look.
    Ending,
}

fn stem(path: &str) -> Option<&str> {
    Path::new(path).file_stem()?.to_str()
}

/// The name of the program, or of the script that it interprets.
fn program(arguments: &[String]) -> Option<&str> {
    let mut names =
        arguments.iter().take_while(|word| *word != "-c").enumerate().filter_map(
            |(place, word)| stem(word).filter(|_| place == 0 || !word.starts_with('-')),
        );
    let first = names.next()?;
    let interprets = INTERPRETERS.contains(&first.trim_end_matches(|c: char| c.is_ascii_digit()));
    names.next().filter(|_| interprets).or(Some(first))
}

impl Agents {
    /// Follows what runs in a terminal pane, until it closes. Nothing runs while it is quiet.
    pub fn watch_terminal(&self, id: &PaneId) {
        let Ok(pane) = self.panes.get(id) else { return };
        let (agents, mut changes) = (self.clone(), pane.changes());
        let mut seen = Foreground::of(&pane);
        self.take_foreground(&pane, seen.as_ref());
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(GLANCE).await;
                changes.mark_unchanged();
                let foreground = Foreground::of(&pane);
                if foreground != seen {
                    seen = foreground;
                    if agents.take_foreground(&pane, seen.as_ref()) == Turnover::Ending {
                        seen = None;
                        continue;
                    }
                }
                tokio::select! {
                    _ = changes.changed() => {}
                    () = pane.closed() => return,
                }
            }
        });
    }

    /// Looks now, for a program that reports before it has printed anything.
    pub(super) fn notice_foreground(&self, pane: &Arc<LivePane>) {
        let is_terminal = self.record(pane.id()).is_some_and(|it| it.kind == PaneKind::Terminal);
        if is_terminal && self.session(pane.id()).is_err() {
            self.take_foreground(pane, Foreground::of(pane).as_ref());
        }
    }

    /// Looks now, since a call's rights must not lag behind an agent's start or end.
    pub fn notice_guest(&self, id: &PaneId) {
        let terminal = self.record(id).filter(|it| it.kind == PaneKind::Terminal);
        let Some((record, pane)) = terminal.zip(self.panes.get(id).ok()) else { return };
        let has_guest = Foreground::of(&pane).and_then(|it| self.recognise(&it.program)).is_some();
        if record.has_guest != has_guest {
            self.panes.edit(id, |record| record.has_guest = has_guest);
        }
    }

    /// The agent that runs under this program's name.
    fn recognise(&self, program: &str) -> Option<String> {
        let manifests = self.inventory.manifests().borrow().clone();
        let declares = |it: &Manifest| it.program.as_deref().and_then(stem) == Some(program);
        let mut known = manifests.iter();
        let found = known.find(|(name, it)| *name == program || it.as_ref().is_ok_and(declares));
        found.map(|(name, _)| name.clone())
    }

    fn take_foreground(&self, pane: &Arc<LivePane>, foreground: Option<&Foreground>) -> Turnover {
        let id = pane.id();
        let found = foreground.and_then(|it| Some((it.group, self.recognise(&it.program)?)));
        let known = self.record(id).and_then(|record| record.agent);
        // A program that only reports stays an agent, so that its last word can be read.
        let was_recognised = known.as_ref().is_some_and(|it| self.recognise(&it.name).is_some());
        let session = self.session(id).ok();
        let guest = session.as_ref().and_then(|session| session.guest.get());
        if guest.map(|it| it.0) == found.as_ref().map(|it| it.0)
            && (found.is_some() || !was_recognised)
        {
            return Turnover::Settled;
        }
        let is_found = found.is_some();
        let (Some((group, name)), None) = (found, &session) else {
            self.sessions.lock().remove(id).inspect(|earlier| earlier.end());
            self.panes.edit(id, |record| (record.agent, record.has_guest) = (None, is_found));
            return Turnover::Ending;
        };
        // After a restart of the node, the record is still this agent's.
        let agent = known.filter(|known| known.name == name).unwrap_or_else(|| Agent {
            name,
            state: AgentState::Starting,
            since: Timestamp::now(),
            ..Agent::default()
        });
        self.panes.edit(id, |record| (record.agent, record.has_guest) = (Some(agent), true));
        // It fails only for a pane that has gone.
        let _ = self.begin_session(id, false, Some(group));
        Turnover::Settled
    }
}

/// What the terminal's foreground says, for `agent explain`.
pub(super) fn finding(session: &Session, pane_age: Duration) -> Option<Finding> {
    let Foreground { group, program } = Foreground::of(&session.pane)?;
    let guest = session.guest.get();
    let how = if guest.is_some() { ", started by hand," } else { "" };
    Some(Finding {
        rank: 3,
        source: "process".to_owned(),
        says: format!(
            "{} (pid {}){how} has the terminal",
            one_line(&program, 64),
            group.as_raw_pid()
        ),
        age_ms: guest.map_or(pane_age, |(_, since)| since.elapsed()).as_millis() as u64,
        decides: false,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_script_is_named_but_an_argument_is_not() {
        for (line, expected) in [
            ("/usr/bin/claude fix", "claude"),
            ("node --no-warnings /opt/bin/codex.js", "codex"),
            ("python3.12 /bin/aider", "aider"),
            ("man claude", "man"),
            ("sh -c claude", "sh"),
            ("-bash", "-bash"),
        ] {
            let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(super::program(&words), Some(expected));
        }
    }
}
