//! Messages in SQLite.

use std::collections::HashMap;

use muster_shared::{
    MessageId, PaneId, Result,
    store::{Json, Store},
};

use super::letter::Letter;

const SCHEMA: &[&str] = &["CREATE TABLE messages (
    number INTEGER PRIMARY KEY, pane TEXT NOT NULL, id TEXT NOT NULL, record TEXT NOT NULL,
    UNIQUE (pane, id))"];

/// Each pane's messages, oldest first.
pub(super) async fn load(store: &Store) -> Result<HashMap<PaneId, Vec<Letter>>> {
    store.migrate("messages", SCHEMA).await?;
    let read = |db: &mut rusqlite::Connection| {
        let mut inboxes = HashMap::<PaneId, Vec<Letter>>::new();
        let mut select = db.prepare("SELECT pane, record FROM messages ORDER BY number")?;
        for row in select.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get(1)?)))? {
            let (pane, Json(letter)) = row?;
            inboxes.entry(pane.into()).or_default().push(letter);
        }
        Ok(inboxes)
    };
    store.run(read).await
}

/// Adds or changes `letter`, and forgets the `dropped` ones.
pub(super) async fn save(
    store: &Store,
    pane: &PaneId,
    letter: Letter,
    dropped: Vec<MessageId>,
) -> Result<()> {
    let pane = pane.to_string();
    let write = move |db: &mut rusqlite::Connection| {
        let transaction = db.transaction()?;
        transaction.execute(
            "INSERT INTO messages (pane, id, record) VALUES (?, ?, ?)
             ON CONFLICT (pane, id) DO UPDATE SET record = excluded.record",
            (&pane, letter.id.as_str(), Json(&letter)),
        )?;
        for id in dropped {
            let delete = "DELETE FROM messages WHERE pane = ? AND id = ?";
            transaction.execute(delete, (&pane, id.as_str()))?;
        }
        transaction.commit()
    };
    store.run(write).await
}

pub(super) async fn forget(store: &Store, pane: &PaneId) {
    let pane = [pane.to_string()];
    if let Err(failure) =
        store.run(|db| db.execute("DELETE FROM messages WHERE pane = ?", pane)).await
    {
        tracing::warn!("{failure}");
    }
}
