//! `machine add`: installs a node over ssh and joins it, or leaves nothing behind.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use muster_shared::{
    Code, Failure, MachineId, Result,
    identity::Membership,
    link::ssh::SshTarget,
    methods::{MachineAdd, MachineRow},
    rpc::Pending,
    state::{FleetState, Machine},
    text,
};
use tokio::time::timeout;

use super::{
    bridge,
    host::{Enrolling, Host, Probe},
};
use crate::{
    Coordinator,
    call::Call,
    fleet::is_online,
    machines::{
        self, Machines,
        binary::Binary,
        progress::{self, Reporter},
        registry::{Record, SshRoute, name_taken},
        session::{LONGEST_LABEL, MOST_LABELS},
        upgrade::check_platform,
    },
};

/// From a node's hello to its first snapshot.
const SNAPSHOT_TIME: Duration = Duration::from_secs(30);

pub async fn add(call: Call, request: MachineAdd, pending: Pending<MachineAdd>) -> Result<()> {
    let coordinator = call.coordinator;
    let target = SshTarget::new(&request.ssh.url, request.ssh.options.clone())?;
    check_request(&coordinator.machines, &request)?;
    let host = Host::new(target, coordinator.identity.pin());
    progress::run(pending, |reporter| Install { coordinator, host, request, reporter }.run()).await
}

fn check_request(machines: &Machines, request: &MachineAdd) -> Result<()> {
    let is_plain = |word: &String| text::one_line(word, LONGEST_LABEL) == *word;
    let labels = &request.labels;
    if labels.len() > MOST_LABELS || !labels.iter().all(|(k, v)| is_plain(k) && is_plain(v)) {
        return Err(Failure::new(Code::Invalid, "those labels cannot be used").hint(format!(
            "give at most {MOST_LABELS}, each of up to {LONGEST_LABEL} printable characters"
        )));
    }
    let Some(name) = &request.name else { return Ok(()) };
    text::check_name("machine", name)?;
    // A machine added over ssh may turn out to be this very one.
    match machines.find(|record| record.machine.name == *name && record.ssh.is_none()) {
        Some(_) => Err(name_taken(name)),
        None => Ok(()),
    }
}

struct Install {
    coordinator: Arc<Coordinator>,
    host: Host,
    request: MachineAdd,
    reporter: Reporter,
}

impl Install {
    async fn run(self) -> Result<MachineRow> {
        let target = self.host.target();
        let _turn = self.coordinator.machines.logins.installs.take(&target.url).await;
        self.reporter.step(format!("logging in to {}", target.host()));
        let probe = self.host.probe().await?;
        check_platform(target.host(), &probe.platform)?;
        let outcome = self.install(&probe).await;
        if outcome.is_err() && !probe.has_folder {
            self.reporter.step("removing what was installed");
            if let Err(failure) = self.host.uninstall().await {
                tracing::warn!("{failure}");
                self.reporter.step(failure.message);
            }
        }
        outcome
    }

    async fn install(&self, probe: &Probe) -> Result<MachineRow> {
        let (coordinator, machines) = (&self.coordinator, &self.coordinator.machines);
        let binary = Binary::running().await?;
        if probe.installed_sha256 != binary.sha256 {
            self.reporter.step("copying Muster");
            self.host.copy(binary, &self.reporter).await?;
        }
        self.reporter.step("starting the node");
        let membership = Membership::new(self.addresses(probe).await, coordinator.identity.pin());
        let bridge_only = membership.addresses.is_empty();
        let node = self.host.enrol(&membership).await?;
        let (id, earlier) = self.enrol(&node, bridge_only).await?;
        machines.logins.stop_bridge(&id);
        let outcome = self.connect(&id, node, bridge_only).await;
        match (&outcome, earlier) {
            (Ok(()), _) => {}
            (Err(_), None) => machines::forget(coordinator, &id).await?,
            (Err(_), Some(earlier)) => machines.edit(&id, |record| restore(record, earlier)).await,
        }
        bridge::keep(coordinator, &id);
        outcome.and_then(|()| machines.row(&id))
    }

    async fn addresses(&self, probe: &Probe) -> Vec<String> {
        let port = &self.coordinator.port;
        let Some(listen) = port.address().await.filter(|_| !self.request.bridge) else {
            return Vec::new();
        };
        let mut addresses = port.addresses().await;
        let seen = probe.our_address.filter(|_| listen.ip().is_unspecified());
        let seen = seen.map(|ip| SocketAddr::new(ip, listen.port()).to_string());
        addresses.extend(seen.filter(|seen| !addresses.contains(seen)));
        addresses
    }

    /// Pins the node's key. Also returns the machine's record from before, if it had one.
    async fn enrol(
        &self,
        node: &Enrolling<'_>,
        bridge_only: bool,
    ) -> Result<(MachineId, Option<Record>)> {
        let (machines, target) = (&self.coordinator.machines, self.host.target());
        // An offline machine at the same address has been wiped, and this is its new key.
        let was_here = |record: &Record| {
            !record.machine.online && record.ssh.as_ref().is_some_and(|ssh| ssh.target == *target)
        };
        let known = machines.by_key(node.pin).or_else(|| machines.find(was_here));
        let earlier = known.as_ref().and_then(|id| machines.record(id));
        let id = known.unwrap_or_else(MachineId::random);
        let mut record = match &earlier {
            Some(record) => record.clone(),
            None => machines.new_record(self.request.name.as_ref().unwrap_or(&node.hostname))?,
        };
        if let Some(name) = &self.request.name {
            machines.check_name_is_free(Some(&id), name)?;
            record.machine.name = name.clone();
        }
        if !record.pins.contains(&node.pin) {
            record.pins = vec![node.pin];
        }
        record.given_labels.extend(self.request.labels.clone());
        record.machine.labels.extend(self.request.labels.clone());
        record.ssh = Some(SshRoute { target: target.clone(), bridge_only });
        machines.put(&id, record).await.map(|()| (id, earlier))
    }

    /// Starting reloads a node that was running already, so only a new link counts.
    async fn connect(&self, id: &MachineId, node: Enrolling<'_>, bridge_only: bool) -> Result<()> {
        let machines = &self.coordinator.machines;
        let old = machines.link(id).ok();
        node.start().await?;
        let dialled = timeout(bridge::QUIC_HEAD_START, machines.link_after(id, old.as_ref()));
        if !bridge_only {
            self.reporter.step("waiting for it to dial in over QUIC");
        }
        if bridge_only || dialled.await.is_err() {
            self.reporter.step("opening the ssh bridge");
            let opened = bridge::open(&self.coordinator, id, &self.host).await;
            // QUIC may have got through in the meantime.
            opened.or_else(|failure| machines.link(id).map(drop).or(Err(failure)))?;
        }
        let mirrored = async {
            machines.link_after(id, old.as_ref()).await?.catch_up(0).await;
            let online = |state: &FleetState| is_online(state, id).then_some(Ok(()));
            self.coordinator.fleet.wait_for(online).await
        };
        timeout(SNAPSHOT_TIME, mirrored).await.map_err(|_| {
            Failure::new(Code::TimedOut, "the node connected but never reported its state")
                .hint("check that the host is not overloaded, then add it again")
        })?
    }
}

/// Undoes what enrolling changed, and keeps what has been observed since.
fn restore(record: &mut Record, earlier: Record) {
    let observed = std::mem::replace(record, earlier).machine;
    let (name, labels) = (record.machine.name.clone(), record.machine.labels.clone());
    record.machine = Machine { name, labels, ..observed };
}
