//! The coordinator's `config.toml`, and keeping each node told what is wanted of it.

use std::sync::Arc;

use muster_shared::{
    Context, Home, MachineId, Result,
    config::{self, Config, LiveConfig},
    methods::{ConfigGet, ConfigSet, NodeConfigure},
    rpc::Router,
    store::Store,
};
use parking_lot::Mutex;
use rusqlite::OptionalExtension;
use tokio::task::JoinSet;

use crate::{Coordinator, accounts, call::Call, machines::NodeLink};

const SCHEMA: &[&str] =
    &["CREATE TABLE settings (id INTEGER PRIMARY KEY, last_good TEXT NOT NULL)"];

pub fn routes(router: &mut Router<Call>) {
    router.call(|call: Call, ConfigGet { key }| async move {
        config::get(&call.coordinator.home, &key).map(|value| value.to_string())
    });
    router.call(|call: Call, ConfigSet { key, value }| async move {
        let home = call.coordinator.home.clone();
        let _turn = call.coordinator.settings.editing.lock().await;
        let edit = tokio::task::spawn_blocking(move || config::set(&home, &key, &value));
        edit.await.attempting("edit config.toml")??;
        configure_all(&call.coordinator);
        Ok(())
    });
}

pub struct Settings {
    store: Store,
    file: LiveConfig,
    /// What nodes go on getting while the file is broken.
    last_good: Mutex<String>,
    editing: tokio::sync::Mutex<()>,
}

impl Settings {
    pub async fn open(store: &Store, home: &Home) -> Result<Self> {
        store.migrate("settings", SCHEMA).await?;
        let select = "SELECT last_good FROM settings";
        let saved = store.run(|db| db.query_row(select, [], |row| row.get(0)).optional()).await?;
        Ok(Self {
            store: store.clone(),
            file: LiveConfig::new(home),
            last_good: Mutex::new(saved.unwrap_or_else(|| "{}".to_owned())),
            editing: tokio::sync::Mutex::default(),
        })
    }

    /// Fails, naming the line, while the file is broken.
    pub fn current(&self) -> Result<Config> {
        self.file.get()
    }

    async fn for_nodes(&self) -> String {
        let Ok(settings) = self.file.for_nodes() else { return self.last_good.lock().clone() };
        let before = std::mem::replace(&mut *self.last_good.lock(), settings.clone());
        if before != settings {
            let row = [settings.clone()];
            let saved = self.store.run(|db| db.execute("REPLACE INTO settings VALUES (1, ?)", row));
            if let Err(failure) = saved.await {
                tracing::warn!("{failure}");
            }
        }
        settings
    }
}

/// Returns once the node has today's accounts, settings and checkouts, sending only what changed.
/// A node that cannot take them carries on with those it has.
pub async fn configure(coordinator: &Coordinator, link: &NodeLink) {
    accounts::deliver(coordinator, link).await;
    let mut sent = link.configured.lock().await;
    let wanted = NodeConfigure {
        settings: coordinator.settings.for_nodes().await,
        checkouts: coordinator.projects.wanted_on(link.machine()),
        rules: coordinator.rules.all(),
    };
    if sent.as_ref() == Some(&wanted) {
        return;
    }
    // If this call is abandoned, nobody knows which of the two the node has.
    *sent = None;
    match link.call(&wanted).await {
        Ok(()) => *sent = Some(wanted),
        Err(failure) => tracing::warn!("machine {} was not configured: {failure}", link.machine()),
    }
}

/// Configures those of `machines` that are online; the rest catch up when they connect.
pub async fn configure_each(
    coordinator: &Arc<Coordinator>,
    machines: impl IntoIterator<Item = MachineId>,
) {
    let links = machines.into_iter().filter_map(|id| coordinator.machines.link(&id).ok());
    let calls: JoinSet<_> = links.map(|link| configure_owned(coordinator.clone(), link)).collect();
    calls.join_all().await;
}

fn configure_all(coordinator: &Arc<Coordinator>) {
    for link in coordinator.machines.links() {
        tokio::spawn(configure_owned(coordinator.clone(), link));
    }
}

async fn configure_owned(coordinator: Arc<Coordinator>, link: Arc<NodeLink>) {
    configure(&coordinator, &link).await;
}

/// Passes edits of the files on to the nodes.
pub fn watch(coordinator: &Arc<Coordinator>) {
    let mut edits = match config::Edits::watch(&coordinator.home) {
        Ok(edits) => edits,
        Err(failure) => {
            return tracing::warn!("edits of config.toml wait for the next command: {failure}");
        }
    };
    let coordinator = coordinator.clone();
    tokio::spawn(async move {
        loop {
            edits.next().await;
            configure_all(&coordinator);
        }
    });
}
