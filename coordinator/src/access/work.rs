//! Which projects, tasks and branches are an agent's to change.

use muster_shared::{
    MachineId, ProjectId, Result, TaskId,
    state::{BranchRef, Task},
};

use super::{not_its_project, not_started_there};
use crate::call::Call;

impl Call {
    pub fn authorise_in(&self, project: &ProjectId) -> Result<()> {
        match self.principal.agent() {
            Some(agent) if !agent.works_in(project) => Err(not_its_project("that project")),
            _ => Ok(()),
        }
    }

    pub fn authorise_task(&self, id: &TaskId, task: &Task) -> Result<()> {
        let agent = self.principal.agent();
        let Some(agent) = agent.filter(|agent| !agent.started(task.created_by.as_ref())) else {
            return Ok(());
        };
        if !task.machine.as_ref().is_some_and(|machine| agent.is_at_home(machine)) {
            return Err(not_started_there(&format!("task {id}")));
        }
        self.authorise_in(&task.project)
    }

    /// Away from home, a branch is an agent's while it holds a pane on that branch.
    pub fn authorise_branch(&self, machine: &MachineId, branch: &BranchRef) -> Result<()> {
        self.authorise_in(&branch.project)?;
        let held = self.principal.agent().and_then(|agent| {
            self.coordinator.fleet.read(|state| {
                let found = state.panes.iter().find(|(id, placed)| {
                    placed.machine == *machine
                        && placed.pane.branch.as_ref() == Some(branch)
                        && agent.holds(id, placed.pane.created_by.as_ref())
                });
                found.map(|(id, _)| id.clone())
            })
        });
        self.authorise_on(machine, held.as_ref())
    }
}
