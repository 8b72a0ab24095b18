//! Each node's state, copied into the fleet's.

mod bounds;
mod saved;
mod watch;

use std::collections::HashMap;

pub use bounds::{Allowance, is_plain, plain};
use muster_shared::{
    MachineId, Result,
    state::{
        AgentState, FleetChange, FleetState, NodeChange, NodeState, Part, PlacedPane, Replica,
        Tables, Update,
    },
    store::Store,
};
use parking_lot::Mutex;
use saved::Saved;
pub use watch::routes;

use crate::fleet::Fleet;

pub struct Mirror {
    fleet: Fleet,
    saved: Saved,
    copies: Mutex<HashMap<MachineId, NodeCopy>>,
}

#[derive(Default)]
struct NodeCopy {
    replica: Replica<NodeState>,
    /// False while the copy is only the last thing known.
    is_live: bool,
}

impl Mirror {
    /// Shows what was last known of the fleet's machines, until their nodes connect.
    pub async fn open(store: &Store, fleet: &Fleet) -> Result<Self> {
        let (saved, states) = Saved::open(store).await?;
        let mirror = Self { fleet: fleet.clone(), saved, copies: Mutex::default() };
        for (machine, state) in states {
            let is_known = fleet.read(|fleet| fleet.machines.contains_key(&machine));
            mirror.show(&machine, false, state.snapshot());
            let copy = NodeCopy { replica: Replica::remembering(state), is_live: false };
            mirror.copies.lock().insert(machine.clone(), copy);
            if !is_known {
                mirror.forget(&machine);
            }
        }
        Ok(mirror)
    }

    /// Returns the node's revision that the fleet now shows, or `None` inside a snapshot.
    pub fn accept(
        &self,
        machine: &MachineId,
        update: Update<NodeChange>,
        allowance: &mut Allowance,
    ) -> Result<Option<u64>> {
        let mut copies = self.copies.lock();
        let copy = copies.entry(machine.clone()).or_default();
        let part = update.part;
        let mut changes = copy.replica.accept(allowance.admit(update, copy.replica.state()))?;
        if part == Part::Snapshot {
            return Ok(None);
        }
        self.saved.note(machine, &changes);
        if !std::mem::replace(&mut copy.is_live, true) {
            changes.extend(agents(copy.replica.state()));
        }
        self.show(machine, true, changes);
        Ok(copy.replica.revision())
    }

    /// Silence is not death: its rows stay, and its agents show as unreachable.
    pub fn lose_sight_of(&self, machine: &MachineId) {
        if let Some(copy) = self.copies.lock().get_mut(machine) {
            copy.is_live = false;
            self.show(machine, false, agents(copy.replica.state()).collect());
        }
    }

    pub fn forget(&self, machine: &MachineId) {
        let Some(copy) = self.copies.lock().remove(machine) else { return };
        let removals = copy.replica.state().changes_to(&NodeState::default());
        self.saved.note(machine, &removals);
        self.show(machine, false, removals);
    }

    pub async fn flush(&self) {
        self.saved.flush().await;
    }

    fn show(&self, machine: &MachineId, is_live: bool, changes: Vec<NodeChange>) {
        let placed: Vec<_> = self.fleet.read(|fleet| {
            changes
                .into_iter()
                .filter_map(|change| place(fleet, machine, is_live, change))
                .collect()
        });
        self.fleet.publish(placed);
    }
}

fn agents(state: &NodeState) -> impl Iterator<Item = NodeChange> {
    let agents = state.panes.iter().filter(|(_, pane)| pane.agent.is_some());
    agents.map(|(id, pane)| NodeChange::Pane(id.clone(), Some(pane.clone())))
}

/// A node's change as the fleet's, unless it is about another machine's pane.
fn place(
    fleet: &FleetState,
    machine: &MachineId,
    is_live: bool,
    change: NodeChange,
) -> Option<FleetChange> {
    let machine = machine.clone();
    Some(match change {
        NodeChange::Program(agent, row) => FleetChange::Program((machine, agent), row),
        NodeChange::Checkout(project, row) => FleetChange::Checkout((machine, project), row),
        NodeChange::AccountHome(account, row) => FleetChange::AccountHome((machine, account), row),
        NodeChange::Branch(branch, row) => FleetChange::Branch((machine, branch), row),
        NodeChange::Pane(id, mut row) => {
            if fleet.panes.get(&id).is_some_and(|placed| placed.machine != machine) {
                return None;
            }
            if !is_live && let Some(agent) = row.as_mut().and_then(|pane| pane.agent.as_mut()) {
                agent.state = AgentState::Unreachable;
                agent.question = None;
            }
            FleetChange::Pane(id, row.map(|pane| PlacedPane { machine, pane }))
        }
    })
}

#[cfg(test)]
mod tests {
    use muster_shared::{
        PaneId,
        state::{Agent, Machine, Pane},
    };

    use super::*;

    async fn open(store: &Store) -> Mirror {
        let fleet = Fleet::default();
        fleet.publish(
            ["a", "b"].map(|id| FleetChange::Machine(id.into(), Some(Machine::default()))),
        );
        Mirror::open(store, &fleet).await.unwrap()
    }

    fn snapshot(mirror: &Mirror, machine: &str, panes: &[(&PaneId, &str)]) {
        let changes = panes.iter().map(|&(id, title)| {
            let agent = Some(Agent { state: AgentState::Working, ..Agent::default() });
            NodeChange::Pane(
                id.clone(),
                Some(Pane { title: title.into(), agent, ..Pane::default() }),
            )
        });
        let (part, changes) = (Part::SnapshotEnd, changes.collect());
        let update = Update { epoch: 1, number: 1, revision: 1, part, changes };
        mirror.accept(&machine.into(), update, &mut Allowance::default()).unwrap();
    }

    fn shown(mirror: &Mirror, id: &PaneId) -> Option<String> {
        let PlacedPane { machine, pane } =
            mirror.fleet.read(|fleet| fleet.panes.get(id).cloned())?;
        Some(format!("{machine} {} {}", pane.title, pane.agent?.state))
    }

    #[tokio::test]
    async fn a_machine_keeps_its_panes_through_silence_rivals_and_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("db")).unwrap();
        let (mirror, id) = (open(&store).await, PaneId::random());
        snapshot(&mirror, "a", &[(&id, "mine\x1b")]);
        snapshot(&mirror, "b", &[(&id, "theirs")]);
        snapshot(&mirror, "b", &[]);
        assert_eq!(shown(&mirror, &id).unwrap(), "a mine working");
        mirror.lose_sight_of(&"a".into());
        assert_eq!(shown(&mirror, &id).unwrap(), "a mine unreachable");

        mirror.flush().await;
        let mirror = open(&store).await;
        assert_eq!(shown(&mirror, &id).unwrap(), "a mine unreachable");
        snapshot(&mirror, "a", &[(&id, "mine")]);
        assert_eq!(shown(&mirror, &id).unwrap(), "a mine working");
        mirror.forget(&"a".into());
        mirror.flush().await;
        assert_eq!(shown(&open(&store).await, &id), None);
    }
}
