//! The review queue: what needs a person, kept up to date at the cost of what changed.

mod rules;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    hash::Hash,
};

use muster_shared::{
    MachineId, PaneId, Result, TaskId, Timestamp,
    methods::{QueueEntry, QueueList},
    rpc::Router,
    state::{BranchRef, FleetChange, FleetState, PlacedPane, QueueKey, QueueRow, Task, TaskState},
};
use rules::Situation;

use crate::{
    call::Call,
    fleet::{branches_on, is_online, machine_name},
};

pub fn routes(router: &mut Router<Call>) {
    router.call(list);
}

async fn list(call: Call, _: QueueList) -> Result<Vec<QueueEntry>> {
    let scope = call.scope()?;
    let mut entries: Vec<_> = call.coordinator.fleet.read(|state| {
        let entries = state
            .queue
            .values()
            .filter(|row| scope.covers_row(state, &row.machine, row.pane.as_ref()))
            .map(|row| {
                let project = row.branch.as_ref().and_then(|b| state.projects.get(&b.project));
                QueueEntry {
                    project: project.map(|project| project.name.clone()),
                    machine: machine_name(state, &row.machine),
                    row: row.clone(),
                }
            });
        entries.collect()
    });
    entries.sort_by_key(|entry| entry.row.rank());
    Ok(entries)
}

/// What rows are worked out for: a branch with its agents, or an agent that is on no branch.
type Subject = (MachineId, Topic);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Branch(BranchRef),
    LoneAgent(PaneId),
}

fn subject_of_pane(id: &PaneId, PlacedPane { machine, pane }: &PlacedPane) -> Option<Subject> {
    let topic = pane.branch.clone().map_or_else(|| Topic::LoneAgent(id.clone()), Topic::Branch);
    pane.agent.as_ref().map(|_| (machine.clone(), topic))
}

fn subject_of_review(task: &Task) -> Option<Subject> {
    let branch = BranchRef { project: task.project.clone(), name: task.branch.clone()? };
    let machine = task.machine.clone().filter(|_| task.state == TaskState::Review)?;
    Some((machine, Topic::Branch(branch)))
}

#[derive(Default)]
pub struct Queue {
    agents: Members<PaneId>,
    reviews: Members<TaskId>,
    online: HashSet<MachineId>,
    shown: BTreeMap<Subject, Vec<QueueKey>>,
    touched: BTreeSet<Subject>,
    /// Machines that have come online or gone offline since the last refresh.
    turned: Vec<MachineId>,
}

impl Queue {
    /// Tell it of every change, then [`Self::refresh`] once the state has them.
    pub fn note(&mut self, change: &FleetChange) {
        match change {
            FleetChange::Machine(id, machine) => {
                let has_turned = match machine {
                    Some(machine) if machine.online => self.online.insert(id.clone()),
                    _ => self.online.remove(id),
                };
                self.turned.extend(has_turned.then(|| id.clone()));
            }
            FleetChange::Branch((machine, branch), _) => {
                self.touched.insert((machine.clone(), Topic::Branch(branch.clone())));
            }
            FleetChange::Pane(id, pane) => {
                let subject = pane.as_ref().and_then(|pane| subject_of_pane(id, pane));
                self.touched.extend(self.agents.assign(id, subject));
            }
            FleetChange::Task(id, task) => {
                let subject = task.as_ref().and_then(subject_of_review);
                self.touched.extend(self.reviews.assign(id, subject));
            }
            FleetChange::Notice(..)
            | FleetChange::Account(..)
            | FleetChange::AccountHome(..)
            | FleetChange::Limit(..)
            | FleetChange::Project(..)
            | FleetChange::Checkout(..)
            | FleetChange::Queue(..)
            | FleetChange::Program(..) => {}
        }
    }

    /// The changes to the queue's rows.
    pub fn refresh(&mut self, state: &FleetState, now: Timestamp) -> Vec<FleetChange> {
        for machine in std::mem::take(&mut self.turned) {
            let branches = branches_on(state, &machine).map(|(id, _)| Topic::Branch(id.clone()));
            self.touched.extend(branches.map(|topic| (machine.clone(), topic)));
            self.touched.extend(self.agents.subjects_on(&machine).cloned());
        }
        let mut rows = BTreeMap::new();
        for subject in std::mem::take(&mut self.touched) {
            // A pane's row may have moved to another subject, whose word then stands.
            for key in self.shown.remove(&subject).unwrap_or_default() {
                rows.entry(key).or_insert(None);
            }
            for (key, row) in self.rows(state, &subject, now) {
                self.shown.entry(subject.clone()).or_default().push(key.clone());
                rows.insert(key, Some(row));
            }
        }
        rows.into_iter().map(|(key, row)| FleetChange::Queue(key, row)).collect()
    }

    fn rows(
        &self,
        state: &FleetState,
        subject: &Subject,
        now: Timestamp,
    ) -> Vec<(QueueKey, QueueRow)> {
        let (machine, topic) = subject;
        if !is_online(state, machine) {
            return Vec::new();
        }
        let branch = match topic {
            Topic::Branch(id) => state.branches.get_key_value(&(machine.clone(), id.clone())),
            Topic::LoneAgent(_) => None,
        };
        let panes = self.agents.of(subject).filter_map(|id| state.panes.get_key_value(id));
        let situation = Situation {
            machine,
            branch: branch.map(|((_, id), branch)| (id, branch)),
            panes: panes.map(|(id, placed)| (id, &placed.pane)).collect(),
            is_in_review: self.reviews.of(subject).next().is_some(),
        };
        rules::rows(&situation, now)
    }
}

/// Which subject each pane or task belongs to, and the reverse.
#[derive(Default)]
struct Members<Id> {
    subjects: HashMap<Id, Subject>,
    members: BTreeMap<Subject, BTreeSet<Id>>,
}

impl<Id: Clone + Ord + Hash> Members<Id> {
    /// Returns the subjects that it left and joined.
    fn assign(
        &mut self,
        id: &Id,
        subject: Option<Subject>,
    ) -> impl Iterator<Item = Subject> + use<Id> {
        let before = self.subjects.remove(id);
        if let Some(before) = &before
            && let Some(members) = self.members.get_mut(before)
            && members.remove(id)
            && members.is_empty()
        {
            self.members.remove(before);
        }
        if let Some(subject) = &subject {
            self.subjects.insert(id.clone(), subject.clone());
            self.members.entry(subject.clone()).or_default().insert(id.clone());
        }
        before.into_iter().chain(subject)
    }

    fn of(&self, subject: &Subject) -> impl Iterator<Item = &Id> {
        self.members.get(subject).into_iter().flatten()
    }

    fn subjects_on(&self, machine: &MachineId) -> impl Iterator<Item = &Subject> {
        let first = (machine.clone(), Topic::Branch(BranchRef::default()));
        self.members
            .range(first..)
            .map(|(subject, _)| subject)
            .take_while(move |(on, _)| on == machine)
    }
}
