//! What is kept about each machine, and the link that it has now.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use muster_shared::{
    Code, Failure, MachineId, Result, Timestamp,
    identity::Pin,
    link::ssh::SshTarget,
    methods::MachineRow,
    rpc::Hello,
    state::{FleetChange, Machine, Transport},
    store::{Json, Store},
    text,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, task::JoinSet};

use super::{NodeLink, ssh::Logins};
use crate::{fleet::Fleet, names};

const SCHEMA: &[&str] = &["CREATE TABLE machines (id TEXT PRIMARY KEY, record TEXT NOT NULL)"];
/// The longest that calls wait for the first snapshot from the coordinator's own node.
const SETTLING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub machine: Machine,
    /// A set, so that a key can rotate. Empty for the coordinator's own node.
    pub pins: Vec<Pin>,
    /// From `machine add`. They outrank those in the node's hello.
    pub given_labels: BTreeMap<String, String>,
    pub ssh: Option<SshRoute>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct SshRoute {
    pub target: SshTarget,
    /// The node has no address to dial, so there is no point in waiting for it.
    pub bridge_only: bool,
}

pub(super) type LinkSlot = watch::Receiver<Option<Arc<NodeLink>>>;

struct Entry {
    record: Record,
    link: watch::Sender<Option<Arc<NodeLink>>>,
}

pub struct Machines {
    store: Store,
    fleet: Fleet,
    entries: Mutex<HashMap<MachineId, Entry>>,
    own: Mutex<Option<MachineId>>,
    pub(super) logins: Logins,
    /// Ticks when a machine loses some of its reach.
    pub(super) revoked: watch::Sender<()>,
}

impl Machines {
    pub async fn open(store: &Store, fleet: &Fleet) -> Result<Self> {
        store.migrate("machines", SCHEMA).await?;
        let saved = store.run(|db| {
            let mut select = db.prepare("SELECT id, record FROM machines")?;
            let rows = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
            rows.collect::<rusqlite::Result<Vec<(String, Json<Record>)>>>()
        });
        let machines = Self {
            store: store.clone(),
            fleet: fleet.clone(),
            entries: Mutex::default(),
            own: Mutex::default(),
            logins: Logins::default(),
            revoked: watch::Sender::new(()),
        };
        for (id, Json(mut record)) in saved.await? {
            if std::mem::take(&mut record.machine.online) {
                record.machine.since = Timestamp::now();
            }
            machines.show(&id.into(), record);
        }
        Ok(machines)
    }

    /// The machine that shares the coordinator's account, once its node has connected.
    pub fn own(&self) -> Option<MachineId> {
        self.own.lock().clone()
    }

    pub fn revocations(&self) -> watch::Receiver<()> {
        self.revoked.subscribe()
    }

    pub fn by_key(&self, pin: Pin) -> Option<MachineId> {
        self.find(|record| record.pins.contains(&pin))
    }

    fn by_name(&self, name: &str) -> Option<MachineId> {
        self.find(|record| record.machine.name == name)
    }

    pub(super) fn find(&self, is_it: impl Fn(&Record) -> bool) -> Option<MachineId> {
        self.entries.lock().iter().find(|(_, entry)| is_it(&entry.record)).map(|(id, _)| id.clone())
    }

    pub(super) fn ids(&self) -> Vec<MachineId> {
        self.entries.lock().keys().cloned().collect()
    }

    pub(super) fn record(&self, id: &MachineId) -> Option<Record> {
        self.entries.lock().get(id).map(|entry| entry.record.clone())
    }

    pub(super) fn row(&self, id: &MachineId) -> Result<MachineRow> {
        let machine = self.record(id).ok_or_else(removed)?.machine;
        let others = machine.reach.iter().filter_map(|other| self.record(other));
        let mut reach: Vec<_> = others.map(|record| record.machine.name).collect();
        reach.sort();
        Ok(MachineRow { id: id.clone(), machine, reach })
    }

    pub(super) fn new_record(&self, wished_name: &str) -> Result<Record> {
        let name = names::free("machine", wished_name, |name| self.by_name(name).is_some())?;
        let machine = Machine { name, since: Timestamp::now(), ..Machine::default() };
        Ok(Record { machine, ..Record::default() })
    }

    /// The coordinator's own machine follows its host's name, when that name is free.
    pub async fn enrol_own(&self, hello: &Hello) -> Result<MachineId> {
        let own = self.own();
        self.check_chosen_name(own.as_ref(), hello)?;
        if let Some(id) = own {
            self.take_name_if_free(&id, &hello.name).await;
            return Ok(id);
        }
        let (id, mut record) = (MachineId::random(), self.new_record(&hello.name)?);
        record.machine.transport = Transport::Local;
        self.put(&id, record).await.map(|()| id)
    }

    pub async fn enrol_invited(&self, pin: Pin, hello: &Hello) -> Result<()> {
        let known = self.by_key(pin);
        self.check_chosen_name(known.as_ref(), hello)?;
        if known.is_some() {
            return Ok(());
        }
        let record = Record { pins: vec![pin], ..self.new_record(&hello.name)? };
        self.put(&MachineId::random(), record).await
    }

    /// A node that is started with another `--name` is renamed.
    pub async fn follow_chosen_name(&self, id: &MachineId, hello: &Hello) -> Result<()> {
        self.check_chosen_name(Some(id), hello)?;
        if hello.is_name_chosen {
            self.take_name_if_free(id, &hello.name).await;
        }
        Ok(())
    }

    fn check_chosen_name(&self, id: Option<&MachineId>, hello: &Hello) -> Result<()> {
        if hello.is_name_chosen { self.check_name_is_free(id, &hello.name) } else { Ok(()) }
    }

    /// Fails if a machine other than `id` has the name.
    pub(super) fn check_name_is_free(&self, id: Option<&MachineId>, name: &str) -> Result<()> {
        match self.by_name(name) {
            Some(holder) if Some(&holder) != id => Err(name_taken(name)),
            _ => Ok(()),
        }
    }

    async fn take_name_if_free(&self, id: &MachineId, name: &str) {
        if text::check_name("machine", name).is_ok() && self.by_name(name).is_none() {
            self.edit(id, |record| record.machine.name = name.to_owned()).await;
        }
    }

    /// Shows the record at once, so that its name is taken while it is being written.
    pub(super) async fn put(&self, id: &MachineId, record: Record) -> Result<()> {
        let is_new = self.record(id).is_none();
        self.show(id, record.clone());
        let row = (id.to_string(), Json(record));
        let saved =
            self.store.run(|db| db.execute("REPLACE INTO machines VALUES (?, ?)", row)).await;
        if saved.is_err() && is_new {
            self.hide(id);
        }
        saved.map(drop)
    }

    /// For what the next hello would say again anyway, so a failed write is only logged.
    pub(super) async fn edit(&self, id: &MachineId, change: impl FnOnce(&mut Record)) {
        let Some(before) = self.record(id) else { return };
        let mut record = before.clone();
        change(&mut record);
        if record != before
            && let Err(failure) = self.put(id, record).await
        {
            tracing::warn!("{failure}");
        }
    }

    /// Revokes its keys and cuts its link.
    pub(super) async fn remove(&self, id: &MachineId) -> Result<()> {
        // Hidden first: an edit that slipped in behind the delete would write the keys back.
        let record = self.hide(id);
        let key = id.to_string();
        let deleted =
            self.store.run(|db| db.execute("DELETE FROM machines WHERE id = ?", [key])).await;
        if let (Err(_), Some(mut record)) = (&deleted, record) {
            record.machine.online = false;
            self.show(id, record);
        }
        deleted.map(drop)
    }

    fn show(&self, id: &MachineId, record: Record) {
        if record.machine.transport == Transport::Local {
            *self.own.lock() = Some(id.clone());
        }
        self.fleet.publish([FleetChange::Machine(id.clone(), Some(record.machine.clone()))]);
        let vacant = || Entry { record: Record::default(), link: watch::Sender::new(None) };
        self.entries.lock().entry(id.clone()).or_insert_with(vacant).record = record;
    }

    fn hide(&self, id: &MachineId) -> Option<Record> {
        let entry = self.entries.lock().remove(id)?;
        self.own.lock().take_if(|own| own == id);
        if let Some(link) = entry.link.send_replace(None) {
            link.close();
        }
        self.fleet.publish([FleetChange::Machine(id.clone(), None)]);
        Some(entry.record)
    }

    /// Fails with `offline`, and the reason if one is known.
    pub fn link(&self, id: &MachineId) -> Result<Arc<NodeLink>> {
        let entries = self.entries.lock();
        let Entry { record, link } = entries.get(id).ok_or_else(removed)?;
        let link = link.borrow().clone().filter(|link| !link.is_closed());
        link.ok_or_else(|| offline(&record.machine))
    }

    pub fn links(&self) -> Vec<Arc<NodeLink>> {
        self.entries.lock().values().filter_map(|entry| entry.link.borrow().clone()).collect()
    }

    /// Follows a machine's link, and closes when the machine is removed.
    pub(super) fn slot(&self, id: &MachineId) -> Result<LinkSlot> {
        self.entries.lock().get(id).map(|entry| entry.link.subscribe()).ok_or_else(removed)
    }

    /// Waits for the machine to have a link other than `old`.
    pub(super) async fn link_after(
        &self,
        id: &MachineId,
        old: Option<&Arc<NodeLink>>,
    ) -> Result<Arc<NodeLink>> {
        let is_new = |link: &Arc<NodeLink>| old.is_none_or(|old| !Arc::ptr_eq(link, old));
        let mut slot = self.slot(id)?;
        let found = slot.wait_for(|link| link.as_ref().is_some_and(is_new)).await;
        found.ok().and_then(|link| link.clone()).ok_or_else(removed)
    }

    /// Makes `link` its machine's, in place of any other. False if the machine was removed.
    pub(super) fn attach(&self, link: &Arc<NodeLink>) -> bool {
        let entries = self.entries.lock();
        let Some(entry) = entries.get(link.machine()) else { return false };
        if let Some(replaced) = entry.link.send_replace(Some(link.clone())) {
            replaced.close();
        }
        true
    }

    pub(super) fn is_current(&self, link: &Arc<NodeLink>) -> bool {
        self.entries.lock().get(link.machine()).is_some_and(|entry| {
            entry.link.borrow().as_ref().is_some_and(|current| Arc::ptr_eq(current, link))
        })
    }

    pub(super) fn detach(&self, id: &MachineId) {
        if let Some(entry) = self.entries.lock().get(id) {
            entry.link.send_replace(None);
        }
    }

    /// `muster up` returns once the node is linked, and the next command must find it mirrored.
    pub async fn own_node_settled(&self) {
        if let Some(link) = self.own().and_then(|id| self.link(&id).ok()) {
            let _ = tokio::time::timeout_at(link.opened() + SETTLING_TIME, link.catch_up(0)).await;
        }
    }

    pub async fn hang_up(&self) {
        self.logins.stop_bridges();
        let goodbye = |link: Arc<NodeLink>| async move { link.connection().link().hang_up().await };
        self.links().into_iter().map(goodbye).collect::<JoinSet<_>>().join_all().await;
    }
}

fn offline(machine: &Machine) -> Failure {
    let reason = machine.problem.as_ref().map(|problem| format!(" ({problem})"));
    let message = format!("{} is offline{}", machine.name, reason.unwrap_or_default());
    Failure::new(Code::Offline, message).hint(match machine.transport {
        Transport::Local => "start its node with `muster up`",
        _ => "try again when `muster machine list` shows it online",
    })
}

pub(super) fn name_taken(name: &str) -> Failure {
    Failure::new(Code::Conflict, format!("another machine is named {name}"))
        .hint("choose another with `--name`, or free it with `muster machine remove`")
}

fn removed() -> Failure {
    Failure::new(Code::NotFound, "the machine has been removed").hint("see `muster machine list`")
}
