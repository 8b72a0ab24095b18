//! What a list shows its caller.

use muster_shared::{
    MachineId, PaneId,
    state::{FleetState, PlacedPane, Task},
};

use super::principal::{AgentScope, Principal, Reach};

#[derive(Clone)]
pub struct Scope {
    reach: Reach,
    agent: Option<AgentScope>,
}

impl Scope {
    /// `named` must be within the principal's reach.
    pub(super) fn new(principal: &Principal, named: Option<MachineId>) -> Self {
        let reach = named.map_or_else(|| principal.reach().clone(), |id| Reach::Only([id].into()));
        Self { reach, agent: principal.agent().cloned() }
    }

    /// Nothing is left out.
    pub fn is_whole_fleet(&self) -> bool {
        self.reach == Reach::Everywhere && self.agent.is_none()
    }

    /// The machine itself shows, with its checkouts.
    pub fn reaches(&self, machine: &MachineId) -> bool {
        self.reach.includes(machine)
    }

    /// Everything on the machine shows. Away from home, an agent sees only what it started.
    pub fn covers(&self, machine: &MachineId) -> bool {
        self.reaches(machine) && self.agent.as_ref().is_none_or(|agent| agent.is_at_home(machine))
    }

    pub fn covers_pane(&self, id: &PaneId, PlacedPane { machine, pane }: &PlacedPane) -> bool {
        let holds = |agent: &AgentScope| agent.holds(id, pane.created_by.as_ref());
        self.covers(machine) || (self.reaches(machine) && self.agent.as_ref().is_some_and(holds))
    }

    /// For a row that is on `machine`, and perhaps about a pane.
    pub fn covers_row(
        &self,
        state: &FleetState,
        machine: &MachineId,
        pane: Option<&PaneId>,
    ) -> bool {
        let pane = pane.and_then(|id| state.panes.get_key_value(id));
        self.covers(machine) || pane.is_some_and(|(id, placed)| self.covers_pane(id, placed))
    }

    /// What is on no machine yet shows only in the whole fleet.
    pub fn covers_placed(&self, machine: Option<&MachineId>) -> bool {
        machine.map_or(self.is_whole_fleet(), |machine| self.covers(machine))
    }

    pub fn covers_task(&self, task: &Task) -> bool {
        let is_its_own = |agent: &AgentScope| agent.started(task.created_by.as_ref());
        let is_reached = task.machine.as_ref().is_none_or(|machine| self.reaches(machine));
        self.covers_placed(task.machine.as_ref())
            || (is_reached && self.agent.as_ref().is_some_and(is_its_own))
    }
}
