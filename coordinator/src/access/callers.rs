//! Calls from inside panes, by way of their node or straight to the coordinator's own socket.

use std::{sync::Arc, time::Duration};

use muster_shared::{
    Code, Failure, MachineId, PaneId, Result, daemon::Daemon, linux::sessions_above, rpc::Incoming,
    state::FleetState,
};

use super::Principal;
use crate::{Coordinator, call};

/// A new pane's first call can overtake the news that it exists.
const NEW_PANE_TIME: Duration = Duration::from_secs(3);

/// Answers a call that `machine` vouches is from its pane `id`. The pane's rights are worked out
/// for each call, since an agent can start or end in it.
pub async fn serve_pane(
    coordinator: Arc<Coordinator>,
    machine: MachineId,
    id: PaneId,
    incoming: Incoming,
) {
    let known = coordinator.fleet.wait_for(|state| state.panes.get(&id).map(|_| ()));
    let _ = tokio::time::timeout(NEW_PANE_TIME, known).await;
    let mut revocations = coordinator.machines.revocations();
    let is_there = |found: &Principal| found.pane().is_some_and(|pane| pane.machine == machine);
    let Some(principal) = principal_of(&coordinator, &id).filter(is_there) else {
        return incoming.refuse(unknown_pane()).await;
    };
    let reach = principal.reach().clone();
    let revoked = async {
        while revocations.changed().await.is_ok() {
            if principal_of(&coordinator, &id).is_none_or(|now| *now.reach() != reach) {
                return;
            }
        }
    };
    // A stream that is cut is asked for again, under the rights that are left.
    tokio::select! {
        biased;
        () = call::handle(coordinator.clone(), principal, incoming) => {}
        () = revoked => {}
    }
}

fn principal_of(coordinator: &Coordinator, id: &PaneId) -> Option<Principal> {
    let (own, lines) = (coordinator.machines.own(), &coordinator.families.lines);
    let role_of = |person: &str| coordinator.people.role(person);
    coordinator.fleet.read(|state| Principal::of_pane(id, state, own.as_ref(), lines, role_of))
}

/// The pane of the coordinator's own node that a process is in, if any.
pub async fn pane_of_process(
    coordinator: &Coordinator,
    pid: u32,
) -> Result<Option<(MachineId, PaneId)>> {
    let Some(own) = coordinator.machines.own() else { return Ok(None) };
    let sessions: Vec<_> = sessions_above(pid).collect();
    let find = |state: &FleetState| {
        let here = state.panes.iter().filter(|(_, p)| p.machine == own && p.pane.exit.is_none());
        let depth = |leader| sessions.iter().position(|session| *session == leader);
        let around = here.filter_map(|(id, placed)| Some((depth(placed.pane.pid)?, id)));
        around.min().map(|(_, id)| (own.clone(), id.clone()))
    };
    // Below the keeper's own session there are only panes, so this one is new.
    let is_below = |keeper: u32| sessions.iter().position(|id| *id == keeper) > Some(0);
    match coordinator.fleet.read(find) {
        None if Daemon::Keeper.pid(&coordinator.home).is_some_and(is_below) => {
            let found = tokio::time::timeout(NEW_PANE_TIME, coordinator.fleet.wait_for(find));
            found.await.map(Some).map_err(|_| unknown_pane())
        }
        found => Ok(found),
    }
}

fn unknown_pane() -> Failure {
    Failure::new(Code::Forbidden, "this call is from no known pane of its machine").hint(
        "run it in a pane that is still open; `muster machine list` shows if the node needs an \
         upgrade",
    )
}
