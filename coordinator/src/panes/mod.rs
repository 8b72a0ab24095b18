//! What the mirror alone can answer about panes and agents.

use std::time::Duration;

use muster_shared::{
    Code, Failure, PaneId, Result,
    methods::{AgentWait, PaneList, PaneRow},
    rpc::{Router, Target},
    state::{Agent, AgentState, FleetChange, Pane, Part},
};

use crate::{call::Call, fleet::machine_name};

/// A node publishes a program's exit a moment before what that means for its agent.
const LAST_WORD_TIME: Duration = Duration::from_millis(500);

pub fn routes(router: &mut Router<Call>) {
    router.call(list);
    router.call(wait);
}

async fn list(call: Call, _: PaneList) -> Result<Vec<PaneRow>> {
    let scope = call.scope()?;
    let only = matches!(call.target, Target::Pane { .. }).then(|| call.pane()).transpose()?;
    let mut rows: Vec<_> = call.coordinator.fleet.read(|state| {
        let panes = match &only {
            Some((id, _)) => state.panes.range(id..=id),
            None => state.panes.range::<PaneId, _>(..),
        };
        let rows =
            panes.filter(|(id, placed)| scope.covers_pane(id, placed)).map(|(id, placed)| {
                let project =
                    placed.pane.branch.as_ref().and_then(|b| state.projects.get(&b.project));
                PaneRow {
                    id: id.clone(),
                    machine: machine_name(state, &placed.machine),
                    project: project.map(|project| project.name.clone()),
                    pane: placed.pane.clone(),
                }
            });
        rows.collect()
    });
    rows.sort_by(|a, b| (&a.machine, a.pane.created).cmp(&(&b.machine, b.pane.created)));
    Ok(rows)
}

/// Looks at every change, so that a state that lasts only a moment still counts.
async fn wait(call: Call, request: AgentWait) -> Result<Agent> {
    if request.states.is_empty() {
        return Err(Failure::new(Code::Invalid, "there is no state to wait for")
            .hint("name one with `--state`"));
    }
    let (id, _) = call.pane()?;
    let watched = id.clone();
    let is_it = move |change: &_| matches!(change, FleetChange::Pane(id, _) if *id == watched);
    let mut changes = call.coordinator.fleet.subscribe(is_it);
    let mut exited: Option<Pane> = None;
    loop {
        let update = match &exited {
            None => changes.next().await,
            Some(pane) => {
                let next = tokio::time::timeout(LAST_WORD_TIME, changes.next());
                next.await.map_err(|_| exited_first(&id, pane))?
            }
        };
        if update.part == Part::SnapshotEnd && update.changes.is_empty() {
            return Err(closed_first(&id));
        }
        for change in update.changes {
            let FleetChange::Pane(_, Some(placed)) = change else {
                return Err(exited.map_or_else(|| closed_first(&id), |p| exited_first(&id, &p)));
            };
            match placed.pane.agent {
                Some(agent) if satisfies(&agent, &request) => return Ok(agent),
                _ => exited = Some(placed.pane).filter(|pane| pane.exit.is_some()),
            }
        }
    }
}

/// Its turn has ended, whether or not anyone has looked since.
pub fn has_finished(agent: &Agent) -> bool {
    agent.state == AgentState::Done || (agent.state == AgentState::Idle && agent.turn > 0)
}

fn satisfies(agent: &Agent, AgentWait { states, after_turn }: &AgentWait) -> bool {
    let is_in_state = states.contains(&agent.state)
        || (states.contains(&AgentState::Done) && has_finished(agent));
    is_in_state && after_turn.is_none_or(|turn| agent.turn > turn)
}

fn closed_first(id: &PaneId) -> Failure {
    Failure::new(Code::NotFound, format!("pane {id} closed before its agent reached that state"))
        .hint("see `muster agent list`")
}

fn exited_first(id: &PaneId, pane: &Pane) -> Failure {
    let code = pane.exit.and_then(|exit| exit.code).map(|code| format!(" with code {code}"));
    let message = format!(
        "the program in pane {id} exited{} before its agent reached that state",
        code.unwrap_or_default()
    );
    Failure::new(Code::Failed, message).hint(format!("see `muster pane read {id}`"))
}
