//! What in the fleet's state is news. A key is made only of what a node keeps across restarts, so
//! seeing the same thing again gives the same key.

use std::{collections::HashMap, sync::Arc, time::Duration};

use muster_shared::{
    MachineId, PaneId,
    state::{
        AgentState, Alert, BranchRef, CheckState, FleetChange, FleetState, Notice, NoticeKind,
        Pane, Part,
    },
    text::one_line,
};
use tokio::time::Instant;

use super::{Entry, settings};
use crate::{Coordinator, fleet::machine_name};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    Agent(PaneId),
    Alert(PaneId),
    Check(MachineId, BranchRef),
}

/// Holds each notice back until what it tells of has lasted.
#[derive(Default)]
struct Desk {
    keys: HashMap<Subject, String>,
    waiting: HashMap<Subject, (Instant, Notice)>,
}

impl Desk {
    /// Returns whether the subject had something to tell before, and now has nothing.
    fn see(
        &mut self,
        subject: Subject,
        now: Option<Notice>,
        due: impl FnOnce() -> Instant,
    ) -> bool {
        let Some(notice) = now else {
            self.waiting.remove(&subject);
            return self.keys.remove(&subject).is_some();
        };
        if self.keys.insert(subject.clone(), notice.key.clone()).as_ref() != Some(&notice.key) {
            self.waiting.insert(subject, (due(), notice));
        } else if let Some((_, held)) = self.waiting.get_mut(&subject) {
            *held = notice;
        }
        false
    }

    fn next_due(&self) -> Option<Instant> {
        self.waiting.values().map(|(due, _)| *due).min()
    }

    fn take_due(&mut self, now: Instant) -> Vec<Notice> {
        let due = self.waiting.extract_if(|_, (due, _)| *due <= now);
        let mut due: Vec<_> = due.map(|(_, held)| held).collect();
        due.sort_by_key(|(due, _)| *due);
        due.into_iter().map(|(_, notice)| notice).collect()
    }
}

pub async fn follow(coordinator: Arc<Coordinator>) {
    let matters = |change: &_| matches!(change, FleetChange::Pane(..) | FleetChange::Branch(..));
    let (mut changes, mut desk) = (coordinator.fleet.subscribe(matters), Desk::default());
    loop {
        let due = desk.next_due();
        tokio::select! {
            biased;
            () = tokio::time::sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                for notice in desk.take_due(Instant::now()) {
                    coordinator.notifier.raise(notice);
                }
            }
            update = changes.next() => {
                let mut subjects: Vec<_> = update.changes.into_iter().flat_map(subjects).collect();
                if update.part == Part::SnapshotEnd {
                    // A snapshot does not say what has gone.
                    subjects.extend(desk.keys.keys().cloned());
                }
                subjects.into_iter().for_each(|subject| review(&coordinator, &mut desk, subject));
            }
        }
    }
}

fn subjects(change: FleetChange) -> Vec<Subject> {
    match change {
        FleetChange::Pane(id, _) => vec![Subject::Agent(id.clone()), Subject::Alert(id)],
        FleetChange::Branch((machine, branch), _) => vec![Subject::Check(machine, branch)],
        _ => Vec::new(),
    }
}

fn review(coordinator: &Coordinator, desk: &mut Desk, subject: Subject) {
    let (notice, is_final) = coordinator.fleet.read(|state| match &subject {
        Subject::Agent(id) => {
            let has_exited = state.panes.get(id).is_some_and(|placed| placed.pane.exit.is_some());
            (about_agent(state, id), has_exited)
        }
        Subject::Alert(id) => (about_alert(state, id), false),
        Subject::Check(machine, branch) => (about_check(state, machine, branch), false),
    });
    let due = || Instant::now() + Duration::from_secs(settings(coordinator).delay.into());
    let has_ended = desk.see(subject.clone(), notice, due);
    // The pane of an agent that has exited may close by itself before the delay is over.
    if let Some((due, _)) = desk.waiting.get_mut(&subject).filter(|_| is_final) {
        *due = Instant::now();
    }
    // Alerts are not numbered, so the next can be told from this one only by the gap between.
    if has_ended && let Subject::Alert(id) = subject {
        for alert in [Alert::Activity, Alert::Silence] {
            coordinator.notifier.enter(Entry::Forget(alert_key(&id, alert)));
        }
    }
}

fn about_agent(state: &FleetState, id: &PaneId) -> Option<Notice> {
    let placed = state.panes.get(id)?;
    let (pane, agent) = (&placed.pane, placed.pane.agent.as_ref()?);
    let (kind, happened) = match agent.state {
        AgentState::Waiting => (NoticeKind::Waiting, "is waiting"),
        AgentState::Done if !answers_to_an_agent(state, pane) => (NoticeKind::Done, "has finished"),
        AgentState::Failed => (NoticeKind::Failed, "has failed"),
        AgentState::Limited => (NoticeKind::Limited, "has hit a usage limit"),
        AgentState::LoggedOut => (NoticeKind::LoggedOut, "is logged out"),
        _ => return None,
    };
    let question = agent.question.as_ref();
    let who = pane.name.as_ref().or(pane.branch.as_ref().map(|branch| &branch.name));
    let who = who.map(|who| format!(" ({})", one_line(who, 40))).unwrap_or_default();
    Some(Notice {
        key: format!("{kind} {id} {} {}", agent.turn, question.map_or("", |asked| &asked.id)),
        kind,
        title: format!(
            "{}{who} {happened} on {}",
            agent.name,
            machine_name(state, &placed.machine)
        ),
        body: question
            .map(|asked| &asked.text)
            .or(agent.detail.as_ref())
            .cloned()
            .unwrap_or_default(),
        machine: Some(placed.machine.clone()),
        pane: Some(id.clone()),
        ..Notice::default()
    })
}

/// A helper's answer is for its parent to read. A task's work is for a person to review.
fn answers_to_an_agent(state: &FleetState, pane: &Pane) -> bool {
    let parent = pane.created_by.as_ref().and_then(|id| state.panes.get(id));
    pane.task.is_none() && parent.is_some_and(|p| p.pane.agent.is_some() && p.pane.exit.is_none())
}

fn alert_key(id: &PaneId, alert: Alert) -> String {
    format!("alert {id} {alert}")
}

fn about_alert(state: &FleetState, id: &PaneId) -> Option<Notice> {
    let placed = state.panes.get(id)?;
    let alert = placed.pane.alert?;
    let happened = match alert {
        Alert::Activity => "has printed",
        Alert::Silence => "has gone quiet",
    };
    let (pane, machine) = (one_line(placed.pane.label(), 40), machine_name(state, &placed.machine));
    Some(Notice {
        key: alert_key(id, alert),
        kind: NoticeKind::Alert,
        title: format!("{pane} {happened} on {machine}"),
        machine: Some(placed.machine.clone()),
        pane: Some(id.clone()),
        ..Notice::default()
    })
}

fn about_check(state: &FleetState, machine: &MachineId, branch: &BranchRef) -> Option<Notice> {
    let check = state.branches.get(&(machine.clone(), branch.clone()))?.check.as_ref()?;
    let check = Some(check).filter(|check| check.state == CheckState::Failed)?;
    let (BranchRef { project, name }, on) = (branch, machine_name(state, machine));
    let project_name = state.projects.get(project).map_or(project.as_str(), |found| &found.name);
    Some(Notice {
        key: format!("check {machine} {project} {name} {} {}", check.tree, check.at.0),
        kind: NoticeKind::CheckFailed,
        title: format!("The check of {} has failed on {on}", one_line(name, 60)),
        body: format!("{project_name}: {}", check.detail.as_ref().unwrap_or(&check.command)),
        machine: Some(machine.clone()),
        pane: check.pane.clone(),
        ..Notice::default()
    })
}

#[cfg(test)]
mod tests {
    use muster_shared::state::{Agent, PlacedPane};

    use super::*;

    #[test]
    fn only_what_lasts_is_told_and_only_once() {
        let (mut desk, start) = (Desk::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        let see = |desk: &mut Desk, pane: &str, key: Option<&str>, due| {
            let notice = key.map(|key| Notice { key: key.into(), ..Notice::default() });
            desk.see(Subject::Agent(pane.into()), notice, || at(due));
        };
        see(&mut desk, "answered", Some("a"), 2);
        see(&mut desk, "ignored", Some("b"), 2);
        see(&mut desk, "answered", None, 3);
        see(&mut desk, "ignored", Some("b"), 3);
        assert_eq!(desk.take_due(at(1)), []);
        assert_eq!(desk.take_due(at(2)).iter().map(|n| &n.key).collect::<Vec<_>>(), ["b"]);
        see(&mut desk, "ignored", Some("b"), 4);
        assert_eq!(desk.next_due(), None);
    }

    #[test]
    fn a_helpers_question_is_news_but_its_answer_is_its_parents() {
        let kind = |state, creator: &str| {
            let agent = Some(Agent { state, ..Agent::default() });
            let pane = Pane { agent, created_by: Some(creator.into()), ..Pane::default() };
            let placed = PlacedPane { pane, ..PlacedPane::default() };
            let panes = [("parent".into(), placed.clone()), ("helper".into(), placed)].into();
            let fleet = FleetState { panes, ..FleetState::default() };
            about_agent(&fleet, &"helper".into()).map(|notice| notice.kind)
        };
        assert_eq!(kind(AgentState::Done, "parent"), None);
        assert_eq!(kind(AgentState::Done, "gone"), Some(NoticeKind::Done));
        assert_eq!(kind(AgentState::Waiting, "parent"), Some(NoticeKind::Waiting));
        assert_eq!(kind(AgentState::Unreachable, "gone"), None);
    }
}
