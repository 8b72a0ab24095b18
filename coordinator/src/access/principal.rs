//! The person, node or pane behind a call.

use muster_shared::{
    MachineId, PaneId, ProjectId,
    rpc::{Header, MethodInfo, Role, Target},
    state::{Pane, PaneKind},
};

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
    pub is_on_own_node: bool,
    pub is_agent: bool,
    pub project: Option<ProjectId>,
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
    pub fn of_pane(
        id: PaneId,
        pane: &Pane,
        machine: MachineId,
        is_on_own_node: bool,
        owners_role: Option<Role>,
    ) -> Self {
        let highest = if is_on_own_node { Role::Admin } else { Role::Operator };
        let is_agent = pane.kind != PaneKind::Terminal;
        let project = pane.branch.as_ref().map(|branch| branch.project.clone());
        Self {
            person: pane.owner.clone(),
            role: owners_role.unwrap_or(Role::Viewer).min(highest),
            seat: Seat::Pane(CallingPane { id, machine, is_on_own_node, is_agent, project }),
        }
    }

    pub fn pane(&self) -> Option<&CallingPane> {
        match &self.seat {
            Seat::Pane(pane) => Some(pane),
            _ => None,
        }
    }

    /// The only machine that it may see or touch, if it is held to one.
    pub fn confined_to(&self) -> Option<&MachineId> {
        self.pane().filter(|pane| !pane.is_on_own_node).map(|pane| &pane.machine)
    }

    pub fn sees(&self, machine: &MachineId) -> bool {
        self.confined_to().is_none_or(|only| only == machine)
    }

    /// For a call to a node on this principal's behalf.
    pub fn header(&self, method: &MethodInfo, target: Target) -> Header {
        let origin = self.pane().map(|pane| pane.id.clone());
        Header { person: self.person.clone(), origin, ..Header::new(method, target) }
    }
}

impl CallingPane {
    pub(super) fn may_change(&self, id: &PaneId, pane: &Pane) -> bool {
        let project = pane.branch.as_ref().map(|branch| &branch.project);
        *id == self.id
            || pane.created_by.as_ref() == Some(&self.id)
            || (project.is_some() && project == self.project.as_ref())
    }
}
