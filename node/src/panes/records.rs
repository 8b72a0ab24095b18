//! Pane records in SQLite, following the published state.

use std::collections::HashMap;

use muster_shared::{
    PaneId, Result,
    state::{NodeChange, Pane},
    store::Json,
};

use crate::Base;

const SCHEMA: &[&str] = &["CREATE TABLE panes (id TEXT PRIMARY KEY, record TEXT NOT NULL)"];

pub async fn load(base: &Base) -> Result<HashMap<PaneId, Pane>> {
    base.store.migrate("panes", SCHEMA).await?;
    let read = |db: &mut rusqlite::Connection| {
        let mut select = db.prepare("SELECT id, record FROM panes")?;
        select
            .query_map([], |row| {
                Ok((row.get::<_, String>(0)?.into(), row.get::<_, Json<Pane>>(1)?.0))
            })?
            .collect()
    };
    base.store.run(read).await
}

/// Stores these panes as they are when the write happens, so writes cannot overtake each other.
pub async fn store(base: &Base, ids: Vec<PaneId>) {
    let state = base.state.clone();
    let write = move |db: &mut rusqlite::Connection| {
        let transaction = db.transaction()?;
        for id in ids {
            match state.read(|state| state.panes.get(&id).cloned()) {
                Some(pane) => transaction
                    .execute("REPLACE INTO panes VALUES (?, ?)", (id.as_str(), Json(pane))),
                None => transaction.execute("DELETE FROM panes WHERE id = ?", [id.as_str()]),
            }?;
        }
        transaction.commit()
    };
    if let Err(failure) = base.store.run(write).await {
        tracing::warn!("{failure}");
    }
}

pub async fn follow(base: Base) {
    let mut subscription = base.state.subscribe(|change| matches!(change, NodeChange::Pane(..)));
    loop {
        let ids = subscription.next().await.changes.into_iter().filter_map(|change| match change {
            NodeChange::Pane(id, _) => Some(id),
            _ => None,
        });
        store(&base, ids.collect()).await;
    }
}
