//! What outlives the node. Tokens are kept out of SQLite, whose files keep deleted rows.

use muster_shared::{
    Result,
    home::{read_json, write_json},
    methods::NodeAccounts,
    state::{AccountHome, AccountRef, NodeChange},
    store::Json,
};

use crate::{Base, repos::blocking};

const SCHEMA: &[&str] = &["
    CREATE TABLE account_homes (
        agent TEXT NOT NULL, name TEXT NOT NULL, row TEXT NOT NULL, PRIMARY KEY (agent, name))"];
const WANTED: &str = "accounts.json";

/// Publishes the saved rows.
pub async fn load(base: &Base) -> Result<NodeAccounts> {
    base.store.migrate("accounts", SCHEMA).await?;
    let rows = base.store.run(|db| {
        let mut select = db.prepare("SELECT agent, name, row FROM account_homes")?;
        let rows = select.query_map([], |row| {
            let account = AccountRef { agent: row.get(0)?, name: row.get(1)? };
            Ok(NodeChange::AccountHome(account, Some(row.get::<_, Json<_>>(2)?.0)))
        })?;
        rows.collect::<rusqlite::Result<Vec<_>>>()
    });
    base.state.publish(rows.await?);
    // It is only a copy, which the coordinator sends again on connecting.
    let wanted = read_json(&base.home.data(WANTED)).inspect_err(|why| tracing::warn!("{why}"));
    Ok(wanted.ok().flatten().unwrap_or_default())
}

pub async fn save_wanted(base: &Base, wanted: NodeAccounts) -> Result<()> {
    let path = base.home.data(WANTED);
    blocking(move || write_json(&path, &wanted)).await
}

pub async fn save_row(base: &Base, account: &AccountRef, row: Option<AccountHome>) -> Result<()> {
    let AccountRef { agent, name } = account.clone();
    let write = base.store.run(|db| match row {
        Some(row) => {
            db.execute("REPLACE INTO account_homes VALUES (?, ?, ?)", (agent, name, Json(row)))
        }
        None => db.execute("DELETE FROM account_homes WHERE agent = ? AND name = ?", (agent, name)),
    });
    write.await.map(drop)
}
