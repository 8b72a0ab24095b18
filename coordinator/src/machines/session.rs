//! Attending to a connected node: following its state and answering its panes.

use std::{collections::BTreeMap, sync::Arc};

use muster_shared::{
    Code, MachineId, Result, Timestamp,
    backoff::Backoff,
    methods::NodeWatch,
    rpc::{Connection, Hello, Incoming, Target},
    state::Transport,
    text::one_line,
};

use super::NodeLink;
use crate::{
    Coordinator,
    access::{self, Principal},
    call,
    mirror::Allowance,
    settings,
};

pub(super) const MOST_LABELS: usize = 64;
pub(super) const LONGEST_LABEL: usize = 128;

/// What a node's hello says about it.
struct Arrival {
    transport: Transport,
    labels: BTreeMap<String, String>,
}

/// Makes `connection` the machine's link, and serves it on a task of its own.
pub fn attend(
    coordinator: &Arc<Coordinator>,
    machine: MachineId,
    connection: Connection,
    hello: &Hello,
    transport: Transport,
) {
    let link = Arc::new(NodeLink::new(machine, connection, &hello.platform));
    if !coordinator.machines.attach(&link) {
        return link.close();
    }
    let tidy = |text: &str| one_line(text, LONGEST_LABEL);
    let labels = hello.labels.iter().take(MOST_LABELS).map(|(k, v)| (tidy(k), tidy(v))).collect();
    tokio::spawn(serve(coordinator.clone(), link, Arrival { transport, labels }));
}

async fn serve(coordinator: Arc<Coordinator>, link: Arc<NodeLink>, arrival: Arrival) {
    let handle = {
        let (coordinator, machine) = (coordinator.clone(), link.machine().clone());
        move |incoming| answer(coordinator.clone(), machine.clone(), incoming)
    };
    let keep_up = async {
        tokio::join!(
            settings::configure(&coordinator, &link),
            follow(&coordinator, &link, &arrival)
        )
    };
    tokio::select! {
        biased;
        () = link.connection().serve(handle) => {}
        _ = keep_up => {}
    }
    link.close();
    if coordinator.machines.is_current(&link) {
        let id = link.machine();
        coordinator.machines.detach(id);
        coordinator.mirror.lose_sight_of(id);
        let gone = coordinator.machines.edit(id, |record| {
            tracing::info!("{} is offline", record.machine.name);
            record.machine.online = false;
            record.machine.since = Timestamp::now();
        });
        gone.await;
    }
}

/// Mirrors the node until its link is replaced. A node that cannot be mirrored is still online,
/// so that it can be upgraded.
async fn follow(coordinator: &Coordinator, link: &Arc<NodeLink>, arrival: &Arrival) {
    let mut backoff = Backoff::default();
    loop {
        let outcome = mirror(coordinator, link, arrival).await;
        if link.is_closed() || !coordinator.machines.is_current(link) {
            return;
        }
        coordinator.mirror.lose_sight_of(link.machine());
        link.set_mirrored(u64::MAX);
        match outcome {
            Err(failure) if failure.code == Code::NeedsUpgrade => {
                show_online(coordinator, link, arrival).await;
                return std::future::pending().await;
            }
            Err(failure) if failure.code != Code::LinkLost => {
                tracing::warn!("could not follow machine {}: {failure}", link.machine());
            }
            _ => {}
        }
        backoff.pause().await;
    }
}

async fn mirror(coordinator: &Coordinator, link: &Arc<NodeLink>, arrival: &Arrival) -> Result<()> {
    let watch = link.connection().stream(Target::machine(link.machine()), &NodeWatch {});
    let ((), mut updates, _staying) = watch.await.map_err(super::link::tidy)?;
    let (mut allowance, mut is_shown) = (Allowance::default(), false);
    while let Some(update) = updates.next().await? {
        if !coordinator.machines.is_current(link) {
            break;
        }
        if let Some(revision) = coordinator.mirror.accept(link.machine(), update, &mut allowance)? {
            link.set_mirrored(revision);
            if !std::mem::replace(&mut is_shown, true) {
                show_online(coordinator, link, arrival).await;
            }
        }
    }
    Ok(())
}

async fn show_online(coordinator: &Coordinator, link: &NodeLink, arrival: &Arrival) {
    let shown = coordinator.machines.edit(link.machine(), |record| {
        let machine = &mut record.machine;
        tracing::info!("{} is online ({})", machine.name, arrival.transport);
        if !std::mem::replace(&mut machine.online, true) {
            machine.since = Timestamp::now();
        }
        machine.transport = arrival.transport;
        machine.version = link.connection().peer_version().to_owned();
        machine.needs_upgrade = !link.connection().differing_methods().is_empty();
        machine.problem = None;
        if !arrival.labels.is_empty() {
            machine.labels = arrival.labels.clone();
        }
        machine.labels.extend(record.given_labels.clone());
    });
    shown.await;
}

async fn answer(coordinator: Arc<Coordinator>, machine: MachineId, incoming: Incoming) {
    match incoming.header.origin.clone() {
        Some(pane) => access::serve_pane(coordinator, machine, pane, incoming).await,
        None => call::handle(coordinator, Principal::node(), incoming).await,
    }
}
