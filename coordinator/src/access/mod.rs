//! Who is calling, and whether they may.

mod principal;
mod targets;

use muster_shared::{
    Code, Failure, MachineId, PaneId, Result,
    methods::{
        PaneClose, PaneMarkSeen, PaneMonitor, PaneRename, PaneResize, ProjectRemove, TaskCancel,
    },
    rpc::{Access, Method, MethodInfo, Role},
    state::Pane,
};
pub use principal::{Principal, Seat};
pub use targets::{Scope, ambiguous};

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
    let agent = principal.pane().filter(|pane| pane.is_agent);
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
    if needed == Role::Viewer {
        return Ok(());
    }
    let runs_commands = !RUNS_NOTHING.iter().any(|harmless| harmless.name == name);
    if place.is_own_node && runs_commands && principal.role < Role::Admin {
        return Err(own_node_needs_admin());
    }
    match (agent, place.pane) {
        (Some(agent), Some((id, pane))) if !agent.may_change(id, pane) => {
            Err(Failure::new(Code::OutOfScope, format!("pane {id} is not this agent's to change"))
                .hint("an agent changes only panes in its own project, and those that it started"))
        }
        _ => Ok(()),
    }
}

pub fn own_node_needs_admin() -> Failure {
    forbidden("running things on the coordinator's own machine needs an admin")
        .hint("a program there could read the fleet's keys; choose another machine with `-m`")
}

fn other_machine() -> Failure {
    forbidden("a pane on this machine cannot reach other machines")
        .hint("run the command on the coordinator's own machine, or from a joined client")
}

fn forbidden(message: impl Into<String>) -> Failure {
    Failure::new(Code::Forbidden, message)
}

#[cfg(test)]
mod tests {
    use muster_shared::{
        methods,
        state::{Agent, BranchRef, PaneKind},
    };

    use super::*;

    fn in_project(project: &str) -> Pane {
        let branch = BranchRef { project: project.into(), name: "main".into() };
        Pane { branch: Some(branch), ..Pane::default() }
    }

    fn principal(description: &str) -> Principal {
        let pane = |kind, machine: &str, owner| {
            let pane = Pane { kind, agent: Some(Agent::default()), ..in_project("api") };
            Principal::of_pane("caller".into(), &pane, machine.into(), machine == "own", owner)
        };
        match description {
            "node" => Principal::node(),
            "shell on own" => pane(PaneKind::Terminal, "own", Some(Role::Admin)),
            "shell on far" => pane(PaneKind::Terminal, "far", Some(Role::Admin)),
            "viewer's shell" => pane(PaneKind::Terminal, "far", Some(Role::Viewer)),
            "nobody's shell" => pane(PaneKind::Terminal, "far", None),
            "agent on own" => pane(PaneKind::Agent, "own", Some(Role::Admin)),
            "agent on far" => pane(PaneKind::Agent, "far", Some(Role::Admin)),
            "check on far" => pane(PaneKind::Check, "far", Some(Role::Admin)),
            role => Principal::joined("ana".into(), role.parse().unwrap(), "laptop".into()),
        }
    }

    #[test]
    fn who_may_do_what_and_where() {
        const YES: Option<Code> = None;
        const NO: Option<Code> = Some(Code::Forbidden);
        let cases = [
            ("viewer", "pane.list", "", YES),
            ("viewer", "pane.read", "own api", YES),
            ("viewer", "pane.input", "far api", NO),
            ("operator", "pane.input", "far api", YES),
            ("operator", "pane.input", "own api", NO),
            ("operator", "pane.create", "own", NO),
            ("operator", "agent.answer", "own api", NO),
            ("operator", "project.set", "own", NO),
            ("operator", "pane.close", "own api", YES),
            ("operator", "invite.create", "", NO),
            ("admin", "pane.create", "own", YES),
            ("admin", "machine.add", "", YES),
            ("admin", "task.start", "far", NO),
            ("admin", "agent.report", "", NO),
            ("node", "pane.list", "", NO),
            ("shell on own", "invite.create", "", YES),
            ("shell on own", "pane.create", "far", YES),
            ("shell on far", "invite.create", "", NO),
            ("shell on far", "pane.send_text", "far web", YES),
            ("shell on far", "pane.read", "own api", NO),
            ("shell on far", "pane.create", "third", NO),
            ("viewer's shell", "pane.create", "far", NO),
            ("nobody's shell", "pane.create", "far", NO),
            ("agent on own", "config.set", "", NO),
            ("agent on own", "agent.start", "far", YES),
            ("agent on far", "agent.answer", "far api", NO),
            ("agent on far", "agent.prompt", "far api", YES),
            ("agent on far", "agent.prompt", "far web", Some(Code::OutOfScope)),
            ("agent on far", "pane.close", "far helper", YES),
            ("agent on far", "pane.read", "far web", YES),
            ("agent on far", "agent.prompt", "third api", NO),
            ("check on far", "pane.create", "far", NO),
        ];
        for (who, method, at, expected) in cases {
            let mut words = at.split_whitespace();
            let machine = words.next().map(MachineId::from);
            let pane = words.next().map(|project| match project {
                "helper" => Pane { created_by: Some("caller".into()), ..Pane::default() },
                project => in_project(project),
            });
            let id = PaneId::from("target");
            let place = machine.as_ref().map(|machine| Place {
                machine,
                is_own_node: machine.as_str() == "own",
                pane: pane.as_ref().map(|pane| (&id, pane)),
            });
            let outcome = authorise(&principal(who), methods::find(method).unwrap(), place);
            assert_eq!(outcome.err().map(|f| f.code), expected, "{who}: {method} at {at}");
        }
    }
}
