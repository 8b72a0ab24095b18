//! The published state of the fleet. Every change goes through here, so the queue is never behind.

use std::sync::Arc;

use muster_shared::{
    MachineId, Timestamp,
    state::{Branch, BranchRef, FleetChange, FleetState, Publisher, Subscription},
};
use parking_lot::Mutex;

use crate::queue::Queue;

#[derive(Clone, Default)]
pub struct Fleet {
    state: Publisher<FleetState>,
    queue: Arc<Mutex<Queue>>,
}

impl Fleet {
    pub fn publish(&self, changes: impl IntoIterator<Item = FleetChange>) {
        let changes: Vec<_> = changes.into_iter().collect();
        let mut queue = self.queue.lock();
        changes.iter().for_each(|change| queue.note(change));
        self.state.publish(changes);
        self.state.update(|state| queue.refresh(state, Timestamp::now()));
    }

    /// `look` runs under the lock, so it must not use the fleet.
    pub fn read<T>(&self, look: impl FnOnce(&FleetState) -> T) -> T {
        self.state.read(look)
    }

    pub fn revision(&self) -> u64 {
        self.state.revision()
    }

    pub fn subscribe(
        &self,
        wanted: impl Fn(&FleetChange) -> bool + Send + Sync + 'static,
    ) -> Subscription<FleetState> {
        self.state.subscribe(wanted)
    }

    pub async fn wait_for<T>(&self, look: impl FnMut(&FleetState) -> Option<T>) -> T {
        self.state.wait_for(look).await
    }
}

/// A machine's name, or its id once it has been removed.
pub fn machine_name(state: &FleetState, id: &MachineId) -> String {
    state.machines.get(id).map_or_else(|| id.to_string(), |machine| machine.name.clone())
}

pub fn is_online(state: &FleetState, id: &MachineId) -> bool {
    state.machines.get(id).is_some_and(|machine| machine.online)
}

/// One machine's branches, without visiting the others'.
pub fn branches_on<'a>(
    state: &'a FleetState,
    machine: &'a MachineId,
) -> impl Iterator<Item = (&'a BranchRef, &'a Branch)> {
    let from = (machine.clone(), BranchRef::default())..;
    let rows = state.branches.range(from).take_while(move |((on, _), _)| on == machine);
    rows.map(|((_, name), branch)| (name, branch))
}
