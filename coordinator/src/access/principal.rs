//! The person, node or pane behind a call.

use std::collections::BTreeSet;

use muster_shared::{
    MachineId, PaneId, ProjectId,
    rpc::{Header, MethodInfo, Role, Target},
    state::{FleetState, PlacedPane},
};

use super::family::{Forebear, Lines};

#[derive(Clone, Debug)]
pub struct Principal {
    pub person: Option<String>,
    pub role: Role,
    pub seat: Seat,
}

/// Where a call comes from.
#[derive(Clone, Debug)]
pub enum Seat {
    /// The coordinator's own account, on its socket.
    Owner,
    /// A client with a pinned key, on the host of this name.
    Joined {
        host: String,
    },
    Node,
    Pane(CallingPane),
}

#[derive(Clone, Debug)]
pub struct CallingPane {
    pub id: PaneId,
    pub machine: MachineId,
    pub reach: Reach,
    /// `None` for a person's shell.
    agent: Option<AgentScope>,
}

/// The machines that a caller may touch at all.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    Everywhere,
    Only(BTreeSet<MachineId>),
}

impl Reach {
    pub fn includes(&self, machine: &MachineId) -> bool {
        match self {
            Self::Everywhere => true,
            Self::Only(machines) => machines.contains(machine),
        }
    }

    /// What an admin has granted the panes of `machine`.
    fn of(machine: &MachineId, state: &FleetState, own_node: Option<&MachineId>) -> Self {
        if own_node == Some(machine) {
            return Self::Everywhere;
        }
        let granted = state.machines.get(machine).into_iter().flat_map(|row| &row.reach);
        Self::Only(granted.chain([machine]).cloned().collect())
    }

    fn narrowed(self, other: Self) -> Self {
        match (self, other) {
            (Self::Only(these), Self::Only(those)) => Self::Only(&these & &those),
            (Self::Everywhere, narrower) | (narrower, Self::Everywhere) => narrower,
        }
    }
}

/// What is an agent's own. A helper has only what each of its forebears had too.
#[derive(Clone, Debug)]
pub struct AgentScope {
    id: PaneId,
    /// The machine where it sees more than what it started.
    home: Option<MachineId>,
    project: Option<ProjectId>,
    /// Its forebears, eldest first, and then itself.
    pub(super) line: Vec<Forebear>,
    lines: Lines,
}

impl AgentScope {
    fn new(id: &PaneId, PlacedPane { machine, pane }: &PlacedPane, lines: &Lines) -> Self {
        let project = pane.branch.as_ref().map(|branch| branch.project.clone());
        let mut line = lines.behind(pane.created_by.as_ref());
        line.push(Forebear {
            pane: id.clone(),
            machine: machine.clone(),
            project: project.clone(),
        });
        Self {
            id: id.clone(),
            home: line.iter().all(|each| each.machine == *machine).then(|| machine.clone()),
            project: line.iter().all(|each| each.project == project).then_some(project).flatten(),
            line,
            lines: lines.clone(),
        }
    }

    pub fn is_at_home(&self, machine: &MachineId) -> bool {
        self.home.as_ref() == Some(machine)
    }

    pub fn works_in(&self, project: &ProjectId) -> bool {
        self.project.as_ref() == Some(project)
    }

    /// Whether it, or a helper of its own, is the `creator` of a pane or task.
    pub fn started(&self, creator: Option<&PaneId>) -> bool {
        self.lines.leads_to(creator, &self.id)
    }

    /// Its own pane, and those that it started.
    pub fn holds(&self, pane: &PaneId, creator: Option<&PaneId>) -> bool {
        *pane == self.id || self.started(creator)
    }
}

impl Principal {
    pub fn owner(name: String) -> Self {
        Self { person: Some(name), role: Role::Admin, seat: Seat::Owner }
    }

    pub fn joined(name: String, role: Role, host: String) -> Self {
        Self { person: Some(name), role, seat: Seat::Joined { host } }
    }

    pub fn node() -> Self {
        Self { person: None, role: Role::Viewer, seat: Seat::Node }
    }

    /// A node says who owns its panes, so only the coordinator's own can speak for an admin.
    pub(super) fn of_pane(
        id: &PaneId,
        state: &FleetState,
        own_node: Option<&MachineId>,
        lines: &Lines,
        role_of: impl FnOnce(&str) -> Option<Role>,
    ) -> Option<Self> {
        let placed @ PlacedPane { machine, pane } = state.panes.get(id)?;
        let agent = pane.acts_as_agent().then(|| AgentScope::new(id, placed, lines));
        let line = agent.iter().flat_map(|agent| &agent.line).map(|each| &each.machine);
        let grants = line.chain([machine]).map(|machine| Reach::of(machine, state, own_node));
        let mut reach = grants.fold(Reach::Everywhere, Reach::narrowed);
        let highest = match &mut reach {
            Reach::Everywhere => Role::Admin,
            Reach::Only(machines) => {
                machines.insert(machine.clone());
                Role::Operator
            }
        };
        Some(Self {
            person: pane.owner.clone(),
            role: pane.owner.as_deref().and_then(role_of).unwrap_or(Role::Viewer).min(highest),
            seat: Seat::Pane(CallingPane {
                id: id.clone(),
                machine: machine.clone(),
                reach,
                agent,
            }),
        })
    }

    pub fn pane(&self) -> Option<&CallingPane> {
        match &self.seat {
            Seat::Pane(pane) => Some(pane),
            _ => None,
        }
    }

    pub fn agent(&self) -> Option<&AgentScope> {
        self.pane()?.agent.as_ref()
    }

    pub fn reach(&self) -> &Reach {
        self.pane().map_or(&Reach::Everywhere, |pane| &pane.reach)
    }

    /// Its own machine, if it does not reach them all.
    pub fn confined_to(&self) -> Option<&MachineId> {
        self.pane().filter(|pane| pane.reach != Reach::Everywhere).map(|pane| &pane.machine)
    }

    pub fn sees(&self, machine: &MachineId) -> bool {
        self.reach().includes(machine)
    }

    /// For a call to a node on this principal's behalf.
    pub fn header(&self, method: &MethodInfo, target: Target) -> Header {
        let origin = self.pane().map(|pane| pane.id.clone());
        Header { person: self.person.clone(), origin, ..Header::new(method, target) }
    }
}
