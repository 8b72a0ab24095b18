//! A started task's state follows its pane.

use std::{collections::HashMap, sync::Arc};

use muster_shared::{
    Code, MachineId, PaneId, TaskId,
    methods::PaneClose,
    rpc::{Header, Method, Target},
    state::{AgentState, FleetChange, FleetState, Pane, PaneKind, PlacedPane, Task, TaskState},
};

use crate::{Coordinator, panes::has_finished};

pub async fn follow(coordinator: Arc<Coordinator>) {
    let matters = |change: &_| !matches!(change, FleetChange::Branch(..) | FleetChange::Queue(..));
    let mut changes = coordinator.fleet.subscribe(matters);
    let mut followed = HashMap::<PaneId, TaskId>::new();
    loop {
        for change in changes.next().await.changes {
            let touched = match change {
                FleetChange::Task(id, Some(task)) => {
                    followed.extend(task.pane.map(|pane| (pane, id.clone())));
                    vec![id]
                }
                FleetChange::Pane(id, None) => followed.remove(&id).into_iter().collect(),
                FleetChange::Pane(id, Some(placed)) => {
                    if is_unwanted(&coordinator, &placed) {
                        tokio::spawn(close_pane(coordinator.clone(), placed.machine, id.clone()));
                    }
                    followed.get(&id).cloned().into_iter().collect()
                }
                FleetChange::Machine(machine, _) => {
                    coordinator.tasks.prospects.send_replace(());
                    coordinator.fleet.read(|state| running_on(state, &machine))
                }
                _ => {
                    coordinator.tasks.prospects.send_replace(());
                    Vec::new()
                }
            };
            for id in touched {
                update(&coordinator, &id).await;
            }
        }
    }
}

fn running_on(state: &FleetState, machine: &MachineId) -> Vec<TaskId> {
    let running = state.tasks.iter().filter(|(_, task)| {
        task.state == TaskState::Running && task.machine.as_ref() == Some(machine)
    });
    running.map(|(id, _)| id.clone()).collect()
}

async fn update(coordinator: &Coordinator, id: &TaskId) {
    let next = coordinator.fleet.read(|state| next_state(state, state.tasks.get(id)?));
    let Some(next) = next else { return };
    if let Err(failure) = coordinator.tasks.edit(id, |task| (task.state, task.detail) = next).await
    {
        tracing::warn!("the state of task {id} was not recorded: {failure}");
    }
}

/// The task's new state and detail, if its pane says that they have changed.
fn next_state(state: &FleetState, task: &Task) -> Option<(TaskState, Option<String>)> {
    use TaskState::{Failed, Review, Running};
    let (machine, pane) = task.machine.as_ref().zip(task.pane.as_ref())?;
    let pane = state.panes.get(pane).filter(|placed| placed.machine == *machine);
    let next = match (task.state, state.machines.get(machine), pane) {
        (Running, None, _) => (Failed, Some("its machine was removed".to_owned())),
        (Running, Some(machine), None) if machine.online => (Review, None),
        (Running | Review | Failed, Some(_), Some(placed)) => judge(&placed.pane)?,
        _ => return None,
    };
    // A warning from its start, such as a failed fetch, matters to whoever reviews it.
    let warning = task.detail.clone().filter(|_| task.state != Failed && next.0 != Failed);
    (next.0 != task.state).then_some((next.0, next.1.or(warning)))
}

fn judge(pane: &Pane) -> Option<(TaskState, Option<String>)> {
    let agent = pane.agent.as_ref()?;
    match (agent.state, pane.exit.map(|exit| exit.code)) {
        (AgentState::Unreachable, _) => None,
        (AgentState::Failed, _) => Some((TaskState::Failed, agent.detail.clone())),
        _ if has_finished(agent) => Some((TaskState::Review, None)),
        (_, Some(Some(code))) if code != 0 => {
            Some((TaskState::Failed, Some(format!("its agent exited with code {code}"))))
        }
        (_, Some(_)) => Some((TaskState::Review, None)),
        (AgentState::Unknown | AgentState::Idle | AgentState::Interrupted, None) => None,
        (_, None) => Some((TaskState::Running, None)),
    }
}

/// The agent of a task that was cancelled while it started, or while its machine was away.
fn is_unwanted(coordinator: &Coordinator, PlacedPane { machine, pane }: &PlacedPane) -> bool {
    let task = pane.task.as_ref().filter(|_| pane.kind == PaneKind::Agent);
    task.and_then(|id| coordinator.tasks.get(id)).is_some_and(|task| {
        task.state == TaskState::Cancelled && task.machine.as_ref() == Some(machine)
    })
}

pub async fn close_pane(coordinator: Arc<Coordinator>, machine: MachineId, pane: PaneId) {
    let Ok(link) = coordinator.machines.link(&machine) else { return };
    let header = Header::new(PaneClose::INFO, Target::pane(&pane));
    match link.call_under(&header, &PaneClose {}).await {
        Err(failure) if failure.code != Code::NotFound => {
            tracing::warn!("pane {pane} of a cancelled task was not closed: {failure}");
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use muster_shared::state::{Agent, Exit, Machine};

    use super::*;

    #[test]
    fn a_task_follows_its_pane() {
        use AgentState as A;
        use TaskState::{Cancelled, Failed, Review, Running};
        // The task's state, whether its machine is online, its agent and exit code, the outcome.
        let cases = [
            (Running, true, Some((A::Waiting, None)), Running),
            (Running, true, Some((A::Done, None)), Review),
            (Running, true, Some((A::Idle, None)), Review),
            (Running, true, Some((A::Failed, None)), Failed),
            (Running, true, Some((A::Working, Some(3))), Failed),
            (Running, true, Some((A::Unknown, Some(0))), Review),
            (Running, true, None, Review),
            (Running, false, None, Running),
            (Review, true, Some((A::Working, None)), Running),
            (Review, false, Some((A::Unreachable, Some(3))), Review),
            (Failed, true, None, Failed),
            (Cancelled, true, Some((A::Working, None)), Cancelled),
        ];
        for case @ (before, online, agent, expected) in cases {
            let mut state = FleetState::default();
            state.machines.insert("m".into(), Machine { online, ..Machine::default() });
            state.panes.extend(agent.map(|(state, code): (_, Option<i32>)| {
                let agent = Some(Agent { state, turn: 1, ..Agent::default() });
                let exit = code.map(|code| Exit { code: Some(code), at: Default::default() });
                let pane = Pane { agent, exit, ..Pane::default() };
                ("p".into(), PlacedPane { machine: "m".into(), pane })
            }));
            let (machine, pane) = (Some("m".into()), Some("p".into()));
            let task = Task { state: before, machine, pane, ..Task::default() };
            assert_eq!(
                next_state(&state, &task).map_or(before, |next| next.0),
                expected,
                "{case:?}"
            );
        }
    }
}
