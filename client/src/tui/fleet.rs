//! What the coordinator last said about the fleet, and the questions that views ask of it.

use std::collections::HashSet;

use muster_shared::{
    Failure, MachineId, PaneId, ProjectId,
    home::PANE_VARIABLE,
    methods::Server,
    rpc::Role,
    state::{AgentState, Branch, BranchRef, FleetChange, FleetState, Pane, PlacedPane, Tables},
    text::one_line,
};

use super::layout::Page;

const LONGEST_LABEL: usize = 120;

pub struct Fleet {
    pub state: FleetState,
    pub server: Server,
    /// Why the coordinator cannot be reached. Meanwhile the state is what was last seen.
    pub outage: Option<Failure>,
    own_pane: Option<PaneId>,
    /// Panes that went while their machine was offline. A coordinator that crashed may have
    /// forgotten its newest ones, so they stay until the machine can say.
    missing: HashSet<PaneId>,
}

/// Where something is, as far as that is known.
#[derive(Clone, Default)]
pub struct Place {
    pub machine: Option<MachineId>,
    pub project: Option<ProjectId>,
    pub branch: Option<BranchRef>,
    pub folder: Option<String>,
}

/// How many agents are in the states that earn a badge.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub working: usize,
    pub waiting: usize,
    pub done: usize,
}

impl Tally {
    pub fn of<'a>(panes: impl IntoIterator<Item = &'a Pane>) -> Self {
        let mut tally = Self::default();
        for agent in panes.into_iter().filter_map(|pane| pane.agent.as_ref()) {
            match agent.state {
                AgentState::Working => tally.working += 1,
                AgentState::Waiting => tally.waiting += 1,
                AgentState::Done => tally.done += 1,
                _ => {}
            }
        }
        tally
    }
}

impl Fleet {
    pub fn new(state: FleetState, server: Server) -> Self {
        let own_pane = std::env::var(PANE_VARIABLE).ok().map(PaneId::from);
        Self { state, server, outage: None, own_pane, missing: HashSet::new() }
    }

    /// Returns the pages that no longer exist.
    pub fn apply(&mut self, changes: Vec<FleetChange>) -> Vec<Page> {
        let mut gone = Vec::new();
        for change in changes {
            match &change {
                FleetChange::Pane(id, None) => {
                    self.missing.insert(id.clone());
                    continue;
                }
                FleetChange::Pane(id, Some(_)) => _ = self.missing.remove(id),
                FleetChange::Machine(id, None) => gone.push(Page::Machine(id.clone())),
                FleetChange::Checkout((on, id), None) => {
                    gone.push(Page::Project(on.clone(), id.clone()))
                }
                FleetChange::Branch((on, name), None) => {
                    gone.push(Page::Branch(on.clone(), name.clone()))
                }
                _ => {}
            }
            self.state.apply(change);
        }
        for id in std::mem::take(&mut self.missing) {
            if self.can_reach(&id) {
                self.state.panes.remove(&id);
                gone.push(Page::Pane(id));
            } else {
                self.missing.insert(id);
            }
        }
        gone.retain(|page| !self.has(page));
        gone
    }

    pub fn may_act(&self) -> bool {
        self.server.role >= Role::Operator
    }

    /// Showing the pane that this TUI runs in would feed its output back into itself.
    pub fn is_own_pane(&self, id: &PaneId) -> bool {
        self.own_pane.as_ref() == Some(id)
    }

    pub fn pane(&self, id: &PaneId) -> Option<&Pane> {
        self.state.panes.get(id).map(|placed| &placed.pane)
    }

    /// Oldest first.
    pub fn panes(&self) -> Vec<(&PaneId, &PlacedPane)> {
        let mut panes: Vec<_> =
            self.state.panes.iter().filter(|(id, _)| !self.is_own_pane(id)).collect();
        panes.sort_by_key(|(_, placed)| placed.pane.created);
        panes
    }

    pub fn can_reach(&self, id: &PaneId) -> bool {
        let placed = self.state.panes.get(id);
        let machine = placed.and_then(|placed| self.state.machines.get(&placed.machine));
        self.outage.is_none() && machine.is_none_or(|machine| machine.online)
    }

    pub fn branch(&self, machine: &MachineId, branch: &BranchRef) -> Option<&Branch> {
        self.state.branches.get(&(machine.clone(), branch.clone()))
    }

    /// The base first, then those checked out, then the rest, each by name.
    pub fn branches(&self, machine: &MachineId, project: &ProjectId) -> Vec<(&BranchRef, &Branch)> {
        let first = (machine.clone(), BranchRef { project: project.clone(), name: String::new() });
        let mut branches: Vec<_> = (self.state.branches.range(first..))
            .take_while(|((on, name), _)| on == machine && name.project == *project)
            .map(|((_, name), branch)| (name, branch))
            .collect();
        branches.sort_by_key(|(_, branch)| (!branch.is_base, branch.worktree.is_none()));
        branches
    }

    /// The projects with a checkout on a machine, by name.
    pub fn projects(&self, machine: &MachineId) -> Vec<&ProjectId> {
        let checkouts = self.state.checkouts.range((machine.clone(), ProjectId::default())..);
        let keys = checkouts.map(|(key, _)| key).take_while(|key| key.0 == *machine);
        let mut projects: Vec<_> = keys.map(|key| &key.1).collect();
        projects.sort_by_key(|id| self.project_name(id));
        projects
    }

    /// This computer first, then by name.
    pub fn machines(&self) -> Vec<&MachineId> {
        let mut machines: Vec<_> = self.state.machines.keys().collect();
        machines
            .sort_by_key(|id| (Some(*id) != self.server.machine.as_ref(), self.machine_name(id)));
        machines
    }

    pub fn machine_name<'a>(&'a self, id: &'a MachineId) -> &'a str {
        self.state.machines.get(id).map_or(id.as_str(), |machine| &machine.name)
    }

    pub fn project_name<'a>(&'a self, id: &'a ProjectId) -> &'a str {
        self.state.projects.get(id).map_or(id.as_str(), |project| &project.name)
    }

    /// For where the project is named already, since a task's branch starts with that name.
    pub fn short_branch_name<'a>(&self, branch: &'a BranchRef) -> &'a str {
        let rest = branch.name.strip_prefix(self.project_name(&branch.project));
        rest.and_then(|rest| rest.strip_prefix('/')).unwrap_or(&branch.name)
    }

    pub fn has(&self, page: &Page) -> bool {
        match page {
            Page::Queue | Page::Starting(_) => true,
            Page::Machine(id) => self.state.machines.contains_key(id),
            Page::Project(on, id) => self.state.checkouts.contains_key(&(on.clone(), id.clone())),
            Page::Branch(on, branch) => self.branch(on, branch).is_some(),
            Page::Pane(id) => self.state.panes.contains_key(id) && !self.is_own_pane(id),
        }
    }

    pub fn label(&self, page: &Page) -> String {
        let label = match page {
            Page::Queue => "Review queue",
            Page::Starting(_) => "Starting…",
            Page::Machine(id) => self.machine_name(id),
            Page::Project(_, id) => self.project_name(id),
            Page::Branch(_, branch) => &branch.name,
            Page::Pane(id) => self.pane(id).map_or(id.as_str(), |pane| {
                let task = pane.task.as_ref().and_then(|task| self.state.tasks.get(task));
                task.filter(|_| pane.name.is_none()).map_or(pane.label(), |task| &task.title)
            }),
        };
        one_line(label, LONGEST_LABEL)
    }

    pub fn place(&self, page: &Page) -> Place {
        match page {
            Page::Queue | Page::Starting(_) => Place::default(),
            Page::Machine(id) => Place { machine: Some(id.clone()), ..Place::default() },
            Page::Project(on, id) => Place {
                machine: Some(on.clone()),
                project: Some(id.clone()),
                branch: None,
                folder: self.state.checkouts.get(&(on.clone(), id.clone())).map(|c| c.path.clone()),
            },
            Page::Branch(on, branch) => {
                let project = self.place(&Page::Project(on.clone(), branch.project.clone()));
                let worktree = self.branch(on, branch).and_then(|branch| branch.worktree.clone());
                Place {
                    branch: Some(branch.clone()),
                    folder: worktree.or(project.folder),
                    ..project
                }
            }
            Page::Pane(id) => {
                self.state.panes.get(id).map_or_else(Place::default, |placed| Place {
                    machine: Some(placed.machine.clone()),
                    project: placed.pane.branch.as_ref().map(|branch| branch.project.clone()),
                    branch: placed.pane.branch.clone(),
                    folder: Some(placed.pane.cwd.clone()),
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use muster_shared::state::Machine;

    use super::*;

    #[test]
    fn a_pane_is_gone_only_when_its_machine_can_say_so() {
        let server = Server {
            version: String::new(),
            listen: None,
            addresses: Vec::new(),
            person: String::new(),
            role: Role::Admin,
            machine: None,
        };
        let machine =
            |online| FleetChange::Machine("m".into(), Some(Machine { online, ..<_>::default() }));
        let placed = PlacedPane { machine: "m".into(), ..<_>::default() };
        let pane =
            |id: &str, exists: bool| FleetChange::Pane(id.into(), exists.then(|| placed.clone()));
        let mut fleet = Fleet::new(FleetState::default(), server);
        fleet.apply(vec![machine(true), pane("a", true), pane("b", true)]);
        assert_eq!(fleet.apply(vec![pane("a", false), pane("b", false), machine(false)]), []);
        assert_eq!(fleet.apply(vec![pane("a", true), machine(true)]), [Page::Pane("b".into())]);
        assert_eq!(fleet.panes().len(), 1);
    }
}
