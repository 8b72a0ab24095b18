//! `fleet.watch`: the whole fleet, or the caller's share of it.

use std::{collections::HashSet, hash::Hash, sync::Arc};

use muster_shared::{
    PaneId, ProjectId, Result, TaskId,
    methods::FleetWatch,
    rpc::{Pending, Router},
    state::{FleetChange, LedgerKey, QueueKey},
};
use parking_lot::Mutex;

use crate::{Coordinator, access::Scope, call::Call};

pub fn routes(router: &mut Router<Call>) {
    router.stream(watch);
}

async fn watch(call: Call, _: FleetWatch, pending: Pending<FleetWatch>) -> Result<()> {
    let (scope, fleet) = (call.scope()?, &call.coordinator.fleet);
    let subscription = if scope.is_whole_fleet() {
        fleet.subscribe(|_| true)
    } else {
        let share = Mutex::new(Share::new(call.coordinator.clone(), scope));
        fleet.subscribe(move |change| share.lock().includes(change))
    };
    subscription.serve(pending.accept(()).await?).await
}

/// A removal does not say whose row it was, so the keys that were shown are remembered.
struct Share {
    coordinator: Arc<Coordinator>,
    scope: Scope,
    projects: HashSet<ProjectId>,
    panes: HashSet<PaneId>,
    tasks: HashSet<TaskId>,
    queue: HashSet<QueueKey>,
    notices: HashSet<u64>,
    limits: HashSet<LedgerKey>,
}

impl Share {
    fn new(coordinator: Arc<Coordinator>, scope: Scope) -> Self {
        let (projects, panes, tasks, queue, notices, limits) = Default::default();
        Self { coordinator, scope, projects, panes, tasks, queue, notices, limits }
    }

    fn includes(&mut self, change: &FleetChange) -> bool {
        let scope = &self.scope;
        match change {
            FleetChange::Machine(machine, _)
            | FleetChange::Program((machine, _), _)
            | FleetChange::Checkout((machine, _), _) => scope.reaches(machine),
            FleetChange::Branch((machine, _), _) => scope.covers(machine),
            FleetChange::Account(..) => true,
            FleetChange::AccountHome((machine, _), _) => scope.covers(machine),
            FleetChange::Limit(key, row) => track(&mut self.limits, key, row, |ledger| {
                ledger.machines.iter().any(|machine| scope.covers(machine))
            }),
            FleetChange::Project(id, row) => track(&mut self.projects, id, row, |_| {
                self.coordinator.projects.paths(id).keys().any(|machine| scope.reaches(machine))
            }),
            FleetChange::Pane(id, row) => {
                track(&mut self.panes, id, row, |placed| scope.covers_pane(id, placed))
            }
            FleetChange::Task(id, row) => {
                track(&mut self.tasks, id, row, |task| scope.covers_task(task))
            }
            FleetChange::Notice(number, row) => track(&mut self.notices, number, row, |notice| {
                scope.covers_placed(notice.machine.as_ref())
            }),
            FleetChange::Queue(id, row) => track(&mut self.queue, id, row, |r| {
                scope.covers(&r.machine)
                    || r.pane.as_ref().is_some_and(|pane| self.panes.contains(pane))
            }),
        }
    }
}

fn track<K: Clone + Eq + Hash, R>(
    shown: &mut HashSet<K>,
    key: &K,
    row: &Option<R>,
    is_ours: impl FnOnce(&R) -> bool,
) -> bool {
    let Some(row) = row else { return shown.remove(key) };
    let is_ours = is_ours(row);
    if is_ours {
        shown.insert(key.clone());
    }
    is_ours
}
