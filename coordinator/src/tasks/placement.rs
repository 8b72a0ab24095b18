//! Which machine a task should run on.

use std::collections::HashMap;

use muster_shared::{
    Code, Failure, MachineId, ProjectId, Result,
    state::{AccountRef, AgentState, FleetState, TaskState},
    text::one_line,
};

use super::Request;
use crate::{access::own_node_needs_admin, projects::no_checkout};

#[derive(Debug, PartialEq)]
pub enum Placement {
    On(MachineId),
    /// No machine can take it now, for this reason.
    Later(String),
}

/// What placement knows besides the fleet's state.
pub struct Ground<'a> {
    pub project: &'a ProjectId,
    pub agent: &'a str,
    /// The machines where someone has added the project.
    pub checkouts: &'a [MachineId],
    pub own_node: Option<&'a MachineId>,
}

/// Fails where waiting would not help.
pub(super) fn place(state: &FleetState, ground: &Ground, request: &Request) -> Result<Placement> {
    let project = state.projects.get(ground.project).map(|project| &project.name);
    let project = project.ok_or_else(|| gone("project"))?;
    let known = ground.checkouts.iter().filter_map(|id| state.machines.get_key_value(id));
    let mut machines: Vec<_> = known.collect();
    if let Some(pinned) = &request.pinned {
        let name = &state.machines.get(pinned).ok_or_else(|| gone("machine"))?.name;
        machines.retain(|(id, _)| *id == pinned);
        if machines.is_empty() {
            return Err(no_checkout(project, name));
        }
    }
    if machines.is_empty() {
        return Err(Failure::new(
            Code::NotFound,
            format!("no machine has a checkout of {project}"),
        )
        .hint("add one with `muster project add PATH`"));
    }
    machines.retain(|(id, _)| request.may_use_own_node || Some(*id) != ground.own_node);
    if machines.is_empty() {
        return Err(own_node_needs_admin());
    }
    machines.retain(|(_, m)| request.labels.iter().all(|(k, v)| m.labels.get(k) == Some(v)));
    if machines.is_empty() {
        let labels: Vec<_> = request.labels.iter().map(|(k, v)| format!("{k}={v}")).collect();
        let labels = one_line(&labels.join(", "), 200);
        return Ok(Placement::Later(format!("waiting for a machine with {project} and {labels}")));
    }
    let readiness = |id: &MachineId| {
        let program = state.programs.get(&(id.clone(), ground.agent.to_owned()));
        program.map(|program| program.readiness).unwrap_or_default()
    };
    // If none has the agent, the one that is asked looks again, and says how to install it.
    if machines.iter().any(|(id, _)| readiness(id).is_installed()) {
        machines.retain(|(id, _)| readiness(id).is_installed());
    }
    let load = load(state);
    let is_broken = |id: &MachineId| {
        let checkout = state.checkouts.get(&(id.clone(), ground.project.clone()));
        checkout.is_some_and(|checkout| checkout.problem.is_some())
    };
    let account = AccountRef::new(ground.agent, request.account.as_deref());
    let lacks_account = |id: &MachineId| {
        let home = state.account_homes.get(&(id.clone(), account.clone()));
        !account.is_default() && home.is_none_or(|home| !home.signed_in && home.token.is_none())
    };
    // A broken checkout comes last. If it is the only one, its node says what is wrong.
    let best = machines.iter().filter(|(_, machine)| machine.online).min_by_key(|(id, machine)| {
        (
            is_broken(id),
            lacks_account(id),
            machine.needs_upgrade,
            readiness(id),
            load.get(id).copied(),
            &machine.name,
        )
    });
    Ok(match (best, &machines[..]) {
        (Some((id, _)), _) => Placement::On((*id).clone()),
        (None, [(_, only)]) => Placement::Later(waiting_for(&only.name)),
        (None, _) => Placement::Later(waiting_for(&format!("a machine with {project}"))),
    })
}

pub fn waiting_for(machine: &str) -> String {
    format!("waiting for {machine} to come online")
}

pub fn gone(what: &str) -> Failure {
    Failure::new(Code::NotFound, format!("the task's {what} has been removed"))
        .hint("create the task again")
}

/// Agents at work, and tasks about to be, so that a burst of tasks spreads out.
fn load(state: &FleetState) -> HashMap<&MachineId, usize> {
    let working = state.panes.values().filter(|placed| {
        let agent = placed.pane.agent.as_ref().filter(|_| placed.pane.exit.is_none());
        agent.is_some_and(|agent| matches!(agent.state, AgentState::Starting | AgentState::Working))
    });
    let starting = state.tasks.values().filter(|task| task.state == TaskState::Queued);
    let starting = starting.filter_map(|task| task.machine.as_ref());
    let mut load = HashMap::new();
    for machine in working.map(|placed| &placed.machine).chain(starting) {
        *load.entry(machine).or_default() += 1;
    }
    load
}

#[cfg(test)]
mod tests {
    use muster_shared::state::{Agent, Machine, Pane, PlacedPane, Project, Task};

    use super::*;

    /// `own` is idle, `gpu` has an agent at work, `off` is offline and `bare` lacks the project.
    fn fleet() -> FleetState {
        let mut state = FleetState::default();
        state.projects.insert("api".into(), Project { name: "api".into(), ..Project::default() });
        for name in ["own", "gpu", "off", "bare"] {
            let (labels, online) = ([("is".into(), name.into())].into(), name != "off");
            let machine = Machine { name: name.into(), online, labels, ..Machine::default() };
            state.machines.insert(name.into(), machine);
        }
        let agent = Some(Agent { state: AgentState::Working, ..Agent::default() });
        let pane = Pane { agent, ..Pane::default() };
        state.panes.insert("p".into(), PlacedPane { machine: "gpu".into(), pane });
        state
    }

    fn check(state: &FleetState, change: impl FnOnce(&mut Request), expected: &str) {
        let mut request = Request { may_use_own_node: true, ..Request::default() };
        change(&mut request);
        let checkouts = ["own", "gpu", "off"].map(MachineId::from);
        let ground = Ground {
            project: &"api".into(),
            agent: "pi",
            checkouts: &checkouts,
            own_node: Some(&checkouts[0]),
        };
        let said = match place(state, &ground, &request) {
            Ok(Placement::On(machine)) => format!("on {machine}"),
            Ok(Placement::Later(why)) => why,
            Err(failure) => failure.to_string(),
        };
        assert!(said.contains(expected), "{said}");
    }

    #[test]
    fn the_least_busy_eligible_machine_is_chosen() {
        let mut state = fleet();
        check(&state, |_| {}, "on own");
        check(&state, |r| r.may_use_own_node = false, "on gpu");
        check(&state, |r| r.pinned = Some("gpu".into()), "on gpu");
        check(&state, |r| r.labels = [("is".into(), "gpu".into())].into(), "on gpu");
        for id in ["a", "b"] {
            state.tasks.insert(id.into(), Task { machine: Some("own".into()), ..Task::default() });
        }
        check(&state, |_| {}, "on gpu");
    }

    #[test]
    fn only_a_machine_with_the_agent_is_chosen_and_a_signed_in_one_first() {
        use muster_shared::state::{Program, Readiness};
        let mut state = fleet();
        for (machine, readiness, expected) in [
            ("off", Readiness::Ready, "waiting for off"),
            ("own", Readiness::SignedOut, "on own"),
            ("gpu", Readiness::Ready, "on gpu"),
        ] {
            let program = Program { readiness, ..Program::default() };
            state.programs.insert((machine.into(), "pi".into()), program);
            check(&state, |_| {}, expected);
        }
    }

    #[test]
    fn it_waits_only_where_waiting_can_help() {
        let state = fleet();
        check(&state, |r| r.pinned = Some("off".into()), "waiting for off");
        check(&state, |r| r.labels = [("is".into(), "bare".into())].into(), "api and is=bare");
        check(&state, |r| r.pinned = Some("bare".into()), "project add PATH -m bare");
        check(&state, |r| (r.pinned, r.may_use_own_node) = (Some("own".into()), false), "an admin");
    }
}
