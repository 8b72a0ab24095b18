//! Which agents each machine has.

use muster_shared::{
    MachineId, Result,
    methods::{AgentAvailable, AgentSurvey, ProgramRow},
};
use tokio::task::JoinSet;

use crate::{Coordinator, call::Call, fleet::machine_name};

pub async fn available(call: Call, _: AgentAvailable) -> Result<Vec<ProgramRow>> {
    let (scope, named) = (call.scope()?, call.named_machine()?);
    let is_wanted =
        |id: &MachineId| scope.reaches(id) && named.as_ref().is_none_or(|named| named == id);
    survey(&call.coordinator, is_wanted, AgentSurvey { versions: true }).await;
    let mut rows: Vec<_> = call.coordinator.fleet.read(|state| {
        let programs = state.programs.iter().filter(|((machine, _), _)| is_wanted(machine));
        let row = |((machine, agent), program): (&(MachineId, String), &_)| ProgramRow {
            machine: machine_name(state, machine),
            agent: agent.clone(),
            program: Clone::clone(program),
        };
        programs.map(row).collect()
    });
    rows.sort_by_key(|row| (row.machine.clone(), row.program.readiness));
    Ok(rows)
}

/// Has the online machines look again. One that cannot keeps the rows that it had.
pub async fn survey(
    coordinator: &Coordinator,
    is_wanted: impl Fn(&MachineId) -> bool,
    request: AgentSurvey,
) {
    let links = coordinator.machines.links().into_iter().filter(|link| is_wanted(link.machine()));
    let calls: JoinSet<_> = links.map(|link| async move { link.call(&request).await }).collect();
    calls.join_all().await;
}
