//! Holding a bridge to each ssh machine that does not dial in by itself.

use std::{sync::Arc, time::Duration};

use muster_shared::{
    Code, Failure, MachineId, Result,
    backoff::Backoff,
    link::{Peer, tunnel},
    state::Transport,
};

use super::host::Host;
use crate::{Coordinator, doors};

/// How long a node gets to dial in over QUIC before the bridge is opened.
pub const QUIC_HEAD_START: Duration = Duration::from_secs(2);
/// A login costs a host far more than a packet, and many failed ones get an address banned.
const LOGIN_SLOWDOWN: u32 = 4;
/// A link that lasted this long was not a failure.
const STEADY: Duration = Duration::from_secs(5);

pub fn keep_bridges(coordinator: &Arc<Coordinator>) {
    for id in coordinator.machines.ids() {
        keep(coordinator, &id);
    }
}

/// Starts watching over the machine, if it has an ssh route.
pub fn keep(coordinator: &Arc<Coordinator>, id: &MachineId) {
    let Some(route) = coordinator.machines.record(id).and_then(|record| record.ssh) else { return };
    let host = Host::new(route.target, coordinator.identity.pin());
    let head_start = if route.bridge_only { Duration::ZERO } else { QUIC_HEAD_START };
    let task = tokio::spawn(redial(coordinator.clone(), id.clone(), host, head_start));
    let mut bridges = coordinator.machines.logins.bridges.lock();
    bridges.retain(|_, task| !task.is_finished());
    if let Some(earlier) = bridges.insert(id.clone(), task.abort_handle()) {
        earlier.abort();
    }
}

/// Ends when the machine is removed.
async fn redial(coordinator: Arc<Coordinator>, id: MachineId, host: Host, head_start: Duration) {
    let Ok(mut slot) = coordinator.machines.slot(&id) else { return };
    let mut backoff = Backoff::default();
    let mut pause = head_start;
    loop {
        match tokio::time::timeout(pause, async { slot.wait_for(Option::is_some).await.is_ok() })
            .await
        {
            Ok(false) => return,
            Ok(true) => {
                let linked = tokio::time::Instant::now();
                if slot.wait_for(Option::is_none).await.is_err() {
                    return;
                }
                if linked.elapsed() > STEADY {
                    backoff.reset();
                }
            }
            Err(_) => {
                if let Err(failure) = open(&coordinator, &id, &host).await {
                    let explained = coordinator.machines.edit(&id, |record| {
                        record.machine.problem =
                            Some(failure.to_string()).filter(|_| !record.machine.online);
                    });
                    explained.await;
                }
            }
        }
        pause = head_start.max(backoff.next_pause() * LOGIN_SLOWDOWN);
    }
}

/// Returns once the node has been admitted through a new bridge.
pub async fn open(coordinator: &Arc<Coordinator>, id: &MachineId, host: &Host) -> Result<()> {
    let link = tunnel::accept(host.open_bridge().await?, &coordinator.identity).await?;
    match link.peer()? {
        Peer::Key(pin) if coordinator.machines.by_key(pin).as_ref() == Some(id) => {
            doors::admit(coordinator, link, Transport::Bridge).await
        }
        _ => {
            let message = format!("the node on {} has another key", host.target().host());
            Err(Failure::new(Code::PinMismatch, message)
                .hint("if it was installed anew, run `muster machine add` for it again"))
        }
    }
}
