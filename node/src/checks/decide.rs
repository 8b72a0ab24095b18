//! What to do next about one branch's check, from its record, the levels and the clock.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use muster_shared::{PaneId, Timestamp, state::Exit};

use super::record::Record;
use crate::repos::Contents;

/// A stale verdict is renewed once its branch has been left alone for this long.
const QUIET: Duration = Duration::from_secs(30);

/// How a branch stands now.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Levels {
    pub command: Option<String>,
    /// `None` without a worktree that can be read.
    pub contents: Option<Arc<Contents>>,
    /// The turns of its agents that are done or idle.
    pub finished: BTreeMap<PaneId, u64>,
    /// An agent there is working or waiting.
    pub busy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RunPane {
    Running,
    Exited(Exit),
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// Until something changes, or that time.
    Wait(Option<Timestamp>),
    /// Read the worktree afresh, and queue a run unless the verdict still holds.
    Consider,
    /// Start the queued run, once there is a slot.
    Launch,
    TimeOut,
    Conclude {
        code: i32,
    },
    /// End the run, or leave the queue, with no verdict.
    Abandon,
}

impl Step {
    pub fn due(self) -> Option<Timestamp> {
        if let Self::Wait(due) = self { due } else { None }
    }
}

pub(super) fn decide(
    record: &Record,
    levels: &Levels,
    pane: RunPane,
    quiet_since: Timestamp,
    now: Timestamp,
) -> Step {
    if let Some(run) = &record.run {
        return match pane {
            RunPane::Exited(Exit { code: Some(code), .. }) => Step::Conclude { code },
            RunPane::Exited(_) | RunPane::Gone => Step::Abandon,
            RunPane::Running if now >= run.deadline() => Step::TimeOut,
            RunPane::Running => Step::Wait(Some(run.deadline())),
        };
    }
    if record.queued.is_some() {
        return if levels.command.is_some() { Step::Launch } else { Step::Abandon };
    }
    let (Some(command), Some(contents)) = (&levels.command, &levels.contents) else {
        return Step::Wait(None);
    };
    if levels.busy {
        return Step::Wait(None);
    }
    let judged = |pane| record.turns.get(pane).copied().unwrap_or(0);
    if levels.finished.iter().any(|(pane, &turn)| turn > judged(pane)) {
        return Step::Consider;
    }
    let is_stale = record.verdict.is_some() && !record.has_judged(command, contents);
    let was_tried =
        record.given_up.as_ref().is_some_and(|(a, b)| (a, b) == (&contents.all, command));
    let due = Timestamp(quiet_since.0 + QUIET.as_millis() as u64);
    match is_stale && !was_tried {
        true if now >= due => Step::Consider,
        true => Step::Wait(Some(due)),
        false => Step::Wait(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::verdict::tests::{files, reach, run};

    const IDLE: Step = Step::Wait(None);

    fn levels(listing: &str) -> Levels {
        let contents = Some(Arc::new(files(listing)));
        Levels { command: Some("test".into()), contents, ..Levels::default() }
    }

    fn at(seconds: u64, record: &Record, levels: &Levels) -> Step {
        decide(record, levels, RunPane::Running, Timestamp(0), Timestamp(seconds * 1000))
    }

    #[test]
    fn a_finished_turn_is_considered_once_and_only_when_nobody_works() {
        let finished = |turn| Levels { finished: [("p".into(), turn)].into(), ..levels("a=1") };
        let fresh = Record::default();
        assert_eq!(at(0, &fresh, &finished(0)), IDLE);
        assert_eq!(at(0, &fresh, &finished(1)), Step::Consider);
        assert_eq!(at(0, &fresh, &Levels { busy: true, ..finished(1) }), IDLE);
        assert_eq!(at(0, &fresh, &Levels { command: None, ..finished(1) }), IDLE);
        assert_eq!(at(0, &fresh, &Levels { contents: None, ..finished(1) }), IDLE);
        let judged = Record { turns: finished(1).finished, ..fresh };
        assert_eq!(at(99, &judged, &finished(1)), IDLE);
        assert_eq!(at(0, &judged, &finished(2)), Step::Consider);
    }

    #[test]
    fn a_stale_verdict_is_renewed_after_quiet_once_per_edit() {
        let record = Record { verdict: Some(reach(&run("a=1"), "a=1", None)), ..Record::default() };
        assert_eq!(at(99, &record, &levels("a=1")), IDLE);
        assert_eq!(at(29, &record, &levels("a=2")), Step::Wait(Some(Timestamp(30_000))));
        assert_eq!(at(30, &record, &levels("a=2")), Step::Consider);
        assert_eq!(at(30, &record, &Levels { busy: true, ..levels("a=2") }), IDLE);
        let other_command = Levels { command: Some("other".into()), ..levels("a=1") };
        assert_eq!(at(30, &record, &other_command), Step::Consider);
        let tried = Record { given_up: Some((files("a=2").all, "test".into())), ..record };
        assert_eq!(at(99, &tried, &levels("a=2")), IDLE);
        assert_eq!(at(99, &tried, &levels("a=3")), Step::Consider);
    }

    #[test]
    fn a_run_ends_by_exit_deadline_or_losing_its_pane() {
        let (record, levels) = (Record { run: Some(run("")), ..Record::default() }, levels(""));
        assert_eq!(at(59, &record, &levels), Step::Wait(Some(Timestamp(60_000))));
        assert_eq!(at(60, &record, &levels), Step::TimeOut);
        let with = |pane| decide(&record, &levels, pane, Timestamp(0), Timestamp(0));
        let exited = |code| RunPane::Exited(Exit { code, at: Timestamp(0) });
        assert_eq!(with(exited(Some(2))), Step::Conclude { code: 2 });
        assert_eq!(with(exited(None)), Step::Abandon);
        assert_eq!(with(RunPane::Gone), Step::Abandon);
    }

    #[test]
    fn a_queued_run_needs_its_command_but_outlasts_a_slow_first_scan() {
        let record = Record { queued: Some(Timestamp(0)), ..Record::default() };
        assert_eq!(at(0, &record, &Levels { contents: None, ..levels("") }), Step::Launch);
        assert_eq!(at(0, &record, &Levels { command: None, ..levels("") }), Step::Abandon);
    }
}
