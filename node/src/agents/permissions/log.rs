//! Each use of a rule, kept on the node where it happened.

use muster_shared::{
    Result,
    methods::{RuleLog, RuleUse},
    rpc::Router,
    store::{Json, Store},
};

use crate::Call;

const SCHEMA: &[&str] =
    &["CREATE TABLE rule_uses (number INTEGER PRIMARY KEY, record TEXT NOT NULL)"];
/// Past this the oldest is forgotten.
const MOST_KEPT: i64 = 10_000;
/// So many of the largest entries still fit in one reply.
const MOST_LISTED: u16 = 900;

pub(crate) async fn migrate(store: &Store) -> Result<()> {
    store.migrate("rule_uses", SCHEMA).await
}

pub(in crate::agents) fn routes(router: &mut Router<Call>) {
    router.call(list);
}

async fn list(call: Call, RuleLog { last }: RuleLog) -> Result<Vec<RuleUse>> {
    let read = move |db: &mut rusqlite::Connection| {
        let mut select = db.prepare("SELECT record FROM rule_uses ORDER BY number DESC LIMIT ?")?;
        let uses =
            select.query_map([last.min(MOST_LISTED)], |row| row.get::<_, Json<RuleUse>>(0))?;
        uses.map(|found| found.map(|Json(entry)| entry)).collect()
    };
    call.node.base.store.run(read).await
}

pub(super) async fn add(store: &Store, entry: RuleUse) -> Result<i64> {
    let write = |db: &mut rusqlite::Connection| {
        db.execute("INSERT INTO rule_uses (record) VALUES (?)", [Json(entry)])?;
        let number = db.last_insert_rowid();
        db.execute("DELETE FROM rule_uses WHERE number <= ?", [number - MOST_KEPT])?;
        Ok(number)
    };
    store.run(write).await
}

pub(super) async fn amend(store: &Store, number: i64, entry: RuleUse) -> Result<()> {
    let update = "UPDATE rule_uses SET record = ? WHERE number = ?";
    store.run(move |db| db.execute(update, (Json(entry), number))).await.map(drop)
}
