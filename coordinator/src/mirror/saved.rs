//! The last known state of each machine, a row at a time, so that a restart still shows it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use muster_shared::{
    MachineId, Result,
    state::{NodeChange, NodeState, Tables},
    store::{Json, Store},
};
use parking_lot::Mutex;

const SCHEMA: &[&str] = &["
    CREATE TABLE mirror (
        machine TEXT NOT NULL, key TEXT NOT NULL, row TEXT NOT NULL, PRIMARY KEY (machine, key))"];
/// Changes gather for this long, and only a row's latest is written.
const GATHERING_TIME: Duration = Duration::from_millis(200);

/// By machine and key; `None` deletes the row.
type Unsaved = HashMap<(String, String), Option<NodeChange>>;

#[derive(Clone)]
pub struct Saved {
    store: Store,
    unsaved: Arc<Mutex<Unsaved>>,
}

impl Saved {
    pub async fn open(store: &Store) -> Result<(Self, HashMap<MachineId, NodeState>)> {
        store.migrate("mirror", SCHEMA).await?;
        let states = store.run(|db| {
            let mut states = HashMap::<MachineId, NodeState>::new();
            let mut select = db.prepare("SELECT machine, row FROM mirror")?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                // A row that another version wrote is only a memory, and the node will say it again.
                if let Ok(Json(change)) = row.get(1) {
                    states.entry(row.get::<_, String>(0)?.into()).or_default().apply(change);
                }
            }
            Ok(states)
        });
        Ok((Self { store: store.clone(), unsaved: Arc::default() }, states.await?))
    }

    pub fn note(&self, machine: &MachineId, changes: &[NodeChange]) {
        let mut unsaved = self.unsaved.lock();
        if unsaved.is_empty() && !changes.is_empty() {
            let saved = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(GATHERING_TIME).await;
                saved.flush().await;
            });
        }
        for change in changes {
            let (key, is_put) = match change {
                NodeChange::Pane(id, row) => (format!("pane {id}"), row.is_some()),
                NodeChange::Program(id, row) => (format!("program {id}"), row.is_some()),
                NodeChange::Checkout(id, row) => (format!("checkout {id}"), row.is_some()),
                NodeChange::AccountHome(id, row) => (format!("account {id}"), row.is_some()),
                NodeChange::Branch(id, row) => {
                    (format!("branch {}\n{}", id.project, id.name), row.is_some())
                }
            };
            unsaved.insert((machine.to_string(), key), is_put.then(|| change.clone()));
        }
    }

    pub async fn flush(&self) {
        let unsaved = std::mem::take(&mut *self.unsaved.lock());
        let written = self.store.run(|db| {
            let db = db.transaction()?;
            for ((machine, key), row) in unsaved {
                match row {
                    Some(row) => db
                        .prepare_cached("REPLACE INTO mirror VALUES (?, ?, ?)")?
                        .execute((machine, key, Json(row)))?,
                    None => db
                        .prepare_cached("DELETE FROM mirror WHERE machine = ? AND key = ?")?
                        .execute((machine, key))?,
                };
            }
            db.commit()
        });
        if let Err(failure) = written.await {
            tracing::warn!("the machines' last state was not saved: {failure}");
        }
    }
}
