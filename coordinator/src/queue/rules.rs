//! What a branch and its agents need from a person. Every time in a row comes from a record, so
//! the queue is the same after a restart.

use std::time::Duration;

use muster_shared::{
    MachineId, PaneId, Timestamp,
    state::{Agent, AgentState, Branch, BranchRef, CheckState, Pane, QueueKey, QueueRow, Reason},
    text::one_line,
};

/// A branch that is not checked out, and untouched for this long, has been left on purpose.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(14 * 24 * 3600);
const LONGEST_DETAIL: usize = 400;

pub struct Situation<'a> {
    pub machine: &'a MachineId,
    /// `None` for agents outside any project, or whose branch is gone.
    pub branch: Option<(&'a BranchRef, &'a Branch)>,
    pub panes: Vec<(&'a PaneId, &'a Pane)>,
    /// One of the branch's tasks awaits review.
    pub is_in_review: bool,
}

impl Situation<'_> {
    fn agents(&self) -> impl Iterator<Item = (&PaneId, &Pane, &Agent)> {
        self.panes.iter().filter_map(|&(id, pane)| Some((id, pane, pane.agent.as_ref()?)))
    }

    fn check(&self) -> Option<CheckState> {
        Some(self.branch?.1.check.as_ref()?.state)
    }
}

pub fn rows(situation: &Situation, now: Timestamp) -> Vec<(QueueKey, QueueRow)> {
    let agents = situation.agents().filter_map(|(id, pane, agent)| {
        Some((QueueKey::Pane(id.clone()), agent_row(situation, id, pane, agent)?))
    });
    let rows: Vec<_> = agents.collect();
    let mut rows = match situation.branch {
        Some((id, branch)) if rows.is_empty() => {
            let key = QueueKey::Branch(situation.machine.clone(), id.clone());
            branch_row(situation, id, branch, now).map(|row| (key, row)).into_iter().collect()
        }
        _ => rows,
    };
    rows.extend(situation.panes.iter().filter_map(|(id, pane)| inbox_row(situation, id, pane)));
    rows
}

fn inbox_row(situation: &Situation, id: &PaneId, pane: &Pane) -> Option<(QueueKey, QueueRow)> {
    let message = pane.inbox.first_uncertain()?;
    let row = QueueRow {
        machine: situation.machine.clone(),
        branch: pane.branch.clone(),
        pane: Some(id.clone()),
        reason: Reason::Held,
        detail: format!("message {} may not have arrived: {}", message.id, message.text),
        since: message.created,
        ..QueueRow::default()
    };
    Some((QueueKey::Inbox(id.clone()), row))
}

fn agent_row(situation: &Situation, id: &PaneId, pane: &Pane, agent: &Agent) -> Option<QueueRow> {
    let (reason, otherwise) = match agent.state {
        AgentState::Waiting => (Reason::Waiting, "waiting for an answer"),
        AgentState::Limited => (Reason::Limited, "reached its usage limit"),
        AgentState::LoggedOut => (Reason::LoggedOut, "needs to log in"),
        AgentState::Failed => (Reason::Failed, "stopped with an error"),
        AgentState::Done if situation.branch.is_none() => (Reason::Done, "finished"),
        _ => return None,
    };
    let said = agent.question.as_ref().map(|question| &question.text).or(agent.detail.as_ref());
    let said = said.map(|said| one_line(said, LONGEST_DETAIL)).filter(|said| !said.is_empty());
    Some(QueueRow {
        machine: situation.machine.clone(),
        branch: pane.branch.clone(),
        pane: Some(id.clone()),
        reason,
        detail: said.unwrap_or_else(|| otherwise.to_owned()),
        question: agent.question.clone(),
        check: situation.check(),
        since: agent.since,
    })
}

fn branch_row(
    situation: &Situation,
    id: &BranchRef,
    branch: &Branch,
    now: Timestamp,
) -> Option<QueueRow> {
    let is_forgotten = branch.worktree.is_none() && branch.changed.age(now) > FORGOTTEN_AFTER;
    if is_forgotten || situation.agents().any(|(_, pane, agent)| is_at_work(pane, agent)) {
        return None;
    }
    let is_done = |agent: &Agent| agent.state == AgentState::Done;
    let latest = situation.agents().max_by_key(|(.., agent)| (is_done(agent), agent.since));
    let finished = latest.map(|(.., agent)| agent).filter(|agent| is_done(agent));
    let failed = branch.check.as_ref().filter(|check| check.state == CheckState::Failed);
    let has_work = branch.ahead > 0 || branch.uncommitted > 0;
    let (reason, since) = match (failed, finished) {
        (Some(check), _) => (Reason::CheckFailed, check.at),
        (None, Some(agent)) => (Reason::Done, agent.since),
        _ if branch.is_base => return None,
        _ if situation.is_in_review && has_work => (Reason::Done, branch.changed),
        _ if branch.uncommitted > 0 => (Reason::Uncommitted, branch.changed),
        _ if branch.unpushed > 0 => (Reason::Unpushed, branch.changed),
        _ => return None,
    };
    Some(QueueRow {
        machine: situation.machine.clone(),
        branch: Some(id.clone()),
        pane: latest.map(|(id, ..)| id.clone()),
        reason,
        detail: describe(branch),
        question: None,
        check: situation.check(),
        since,
    })
}

fn is_at_work(pane: &Pane, agent: &Agent) -> bool {
    use AgentState::{Monitoring, Starting, Working};
    pane.exit.is_none() && matches!(agent.state, Starting | Working | Monitoring)
}

/// Such as "check passed · 3 files uncommitted".
fn describe(branch: &Branch) -> String {
    let check = branch.check.as_ref().map(|check| match (check.state, &check.detail) {
        (CheckState::Running, _) => "checking…".to_owned(),
        (CheckState::Passed, _) => "check passed".to_owned(),
        (CheckState::Failed, Some(how)) => format!("check failed ({how})"),
        (CheckState::Failed, None) => "check failed".to_owned(),
        (CheckState::Stale, _) => "check out of date".to_owned(),
    });
    let count = |number: u32, noun: &str, state: &str| {
        let plural = if number == 1 { "" } else { "s" };
        (number > 0).then(|| format!("{number} {noun}{plural} {state}"))
    };
    let files = count(branch.uncommitted, "file", "uncommitted");
    let commits = count(branch.unpushed, "commit", "unpushed")
        .or_else(|| count(branch.ahead, "commit", "to merge"));
    let work = if files.is_none() && commits.is_none() { Some("no changes".into()) } else { files };
    [check, work, commits].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
