//! Single values that the node remembers across restarts.

use muster_shared::{
    Result,
    store::{Json, Store},
};
use rusqlite::OptionalExtension;
use serde::{Serialize, de::DeserializeOwned};

const SCHEMA: &[&str] = &["CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)"];

pub(crate) async fn migrate(store: &Store) -> Result<()> {
    store.migrate("settings", SCHEMA).await
}

pub(crate) async fn load<T>(store: &Store, name: &'static str) -> Result<T>
where
    T: DeserializeOwned + Default + Send + 'static,
{
    let select = "SELECT value FROM settings WHERE name = ?";
    let found = store.run(move |db| db.query_row(select, [name], |row| row.get(0)).optional());
    Ok(found.await?.map(|Json(value)| value).unwrap_or_default())
}

pub(crate) async fn save(
    store: &Store,
    name: &'static str,
    value: impl Serialize + Send + 'static,
) -> Result<()> {
    let replace = "REPLACE INTO settings VALUES (?, ?)";
    store.run(move |db| db.execute(replace, (name, Json(value)))).await.map(drop)
}
