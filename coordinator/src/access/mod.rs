//! Who is calling, and whether they may.

mod callers;
mod family;
mod messages;
mod principal;
mod scope;
mod targets;
#[cfg(test)]
mod tests;
mod work;

pub use callers::{pane_of_process, serve_pane};
pub use family::Families;
pub use messages::check_message;
use muster_shared::{
    Code, Failure, MachineId, PaneId, Result,
    methods::{
        AgentStart, PaneClose, PaneMarkSeen, PaneMonitor, PaneRename, PaneResize, ProjectRemove,
        TaskCancel, TaskCreate,
    },
    rpc::{Access, Method, MethodInfo, Role},
    state::Pane,
};
use principal::AgentScope;
pub use principal::{Principal, Seat};
pub use scope::Scope;
pub use targets::{ambiguous, find_machine};

/// An operator's methods that can neither run a command nor read a file. Any other needs an admin
/// on the node that shares the coordinator's account.
const RUNS_NOTHING: [&MethodInfo; 7] = [
    PaneClose::INFO,
    PaneMarkSeen::INFO,
    PaneMonitor::INFO,
    PaneRename::INFO,
    PaneResize::INFO,
    ProjectRemove::INFO,
    TaskCancel::INFO,
];

/// All that an agent may do on another machine, apart from what concerns its own panes there.
const STARTS_A_HELPER: [&MethodInfo; 2] = [AgentStart::INFO, TaskCreate::INFO];

/// Where a call acts.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub machine: &'a MachineId,
    /// The node that shares the coordinator's account.
    pub is_own_node: bool,
    pub pane: Option<(&'a PaneId, &'a Pane)>,
}

/// Asked without a place when a call arrives, and again for each place that it acts on.
pub fn authorise(principal: &Principal, method: &MethodInfo, place: Option<Place>) -> Result<()> {
    let name = method.name;
    let agent = principal.agent();
    let needed = match method.access {
        _ if matches!(principal.seat, Seat::Node) => {
            return Err(forbidden(format!("a node may not call {name} for itself"))
                .hint("run the command in one of its panes, or join as a person"));
        }
        Access::Person(_) if agent.is_some() => {
            return Err(forbidden(format!("an agent or a check may not call {name}"))
                .hint("ask a person to do it"));
        }
        Access::Person(role) | Access::PersonOrAgent(role) => role,
        Access::Coordinator | Access::OwnPane | Access::Owner => {
            return Err(forbidden(format!("{name} cannot be called through the coordinator"))
                .hint("`muster api --methods` shows who may call what"));
        }
    };
    if principal.role < needed {
        let message = format!("{name} needs the {needed} role, and yours is {}", principal.role);
        return Err(forbidden(message).hint(match principal.confined_to() {
            Some(_) if needed == Role::Admin => "run it on the coordinator's own machine",
            _ => "ask an admin to do it, or to invite you with that role",
        }));
    }
    let Some(place) = place else { return Ok(()) };
    if !principal.sees(place.machine) {
        return Err(other_machine());
    }
    let is_among = |methods: &[&MethodInfo]| methods.iter().any(|listed| listed.name == name);
    let changes = needed > Role::Viewer;
    if changes && place.is_own_node && !is_among(&RUNS_NOTHING) && principal.role < Role::Admin {
        return Err(own_node_needs_admin());
    }
    match (agent, place.pane) {
        (Some(agent), Some((id, pane))) => check_pane(agent, place.machine, id, pane, changes),
        (Some(agent), None) if changes && !agent.is_at_home(place.machine) => {
            if is_among(&STARTS_A_HELPER) { Ok(()) } else { Err(not_started_there("that")) }
        }
        _ => Ok(()),
    }
}

fn check_pane(
    agent: &AgentScope,
    machine: &MachineId,
    id: &PaneId,
    pane: &Pane,
    changes: bool,
) -> Result<()> {
    if agent.holds(id, pane.created_by.as_ref()) {
        return Ok(());
    }
    if !agent.is_at_home(machine) {
        return Err(not_started_there(&format!("pane {id}")));
    }
    if changes && !pane.branch.as_ref().is_some_and(|branch| agent.works_in(&branch.project)) {
        return Err(not_its_project(&format!("pane {id}")));
    }
    Ok(())
}

fn not_started_there(what: &str) -> Failure {
    Failure::new(Code::OutOfScope, format!("{what} is outside this agent's scope"))
        .hint("away from its own machine, an agent reaches only what it started")
}

fn not_its_project(what: &str) -> Failure {
    Failure::new(Code::OutOfScope, format!("{what} is not this agent's to change"))
        .hint("an agent changes only what is in its own project, and what it started")
}

pub fn own_node_needs_admin() -> Failure {
    forbidden("running things on the coordinator's own machine needs an admin")
        .hint("a program there could read the fleet's keys; choose another machine with `-m`")
}

fn other_machine() -> Failure {
    forbidden("a pane on this machine cannot reach that machine")
        .hint("an admin can grant it with `muster machine allow NAME --reach OTHER`")
}

fn forbidden(message: impl Into<String>) -> Failure {
    Failure::new(Code::Forbidden, message)
}
