//! What has been told already, and until when nothing is to be.

use muster_shared::{
    Result, Timestamp,
    state::Notice,
    store::{Json, Store},
};
use parking_lot::Mutex;

const SCHEMA: &[&str] = &["
    CREATE TABLE notices (
        number INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, raised INTEGER NOT NULL,
        notice TEXT NOT NULL);
    CREATE INDEX notices_by_age ON notices (raised);
    CREATE TABLE snooze (until INTEGER NOT NULL);
    INSERT INTO snooze VALUES (0)"];
/// Past this, the keys that have gone longest without being raised are forgotten.
const KEPT: usize = 20_000;

pub struct Ledger {
    store: Store,
    snooze: Mutex<Timestamp>,
}

impl Ledger {
    pub async fn open(store: &Store) -> Result<Self> {
        store.migrate("notices", SCHEMA).await?;
        let until = store.run(|db| db.query_row("SELECT until FROM snooze", [], |row| row.get(0)));
        Ok(Self { store: store.clone(), snooze: Mutex::new(Timestamp(until.await?)) })
    }

    pub async fn recent(&self, count: usize) -> Result<Vec<(u64, Notice)>> {
        let read = move |db: &mut rusqlite::Connection| {
            let mut select =
                db.prepare("SELECT number, notice FROM notices ORDER BY number DESC LIMIT ?")?;
            select
                .query_map([count], |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?
                .collect()
        };
        self.store.run(read).await
    }

    /// The notice's number, unless its key is known.
    pub async fn record(&self, notice: Notice) -> Result<Option<u64>> {
        let write = move |db: &mut rusqlite::Connection| {
            let (key, at) = (notice.key.clone(), notice.at.0);
            if db.execute("UPDATE notices SET raised = ? WHERE key = ?", (at, &key))? > 0 {
                return Ok(None);
            }
            let prune = "DELETE FROM notices WHERE number IN
                (SELECT number FROM notices ORDER BY raised DESC LIMIT -1 OFFSET ?)";
            db.execute(prune, [KEPT])?;
            let insert =
                "INSERT INTO notices (key, raised, notice) VALUES (?, ?, ?) RETURNING number";
            db.query_row(insert, (key, at, Json(notice)), |row| row.get(0)).map(Some)
        };
        self.store.run(write).await
    }

    pub async fn forget(&self, key: String) -> Result<()> {
        let forget = "UPDATE notices SET key = NULL WHERE key = ?";
        self.store.run(|db| db.execute(forget, [key])).await.map(drop)
    }

    pub async fn snooze(&self, until: Timestamp) -> Result<()> {
        self.store.run(move |db| db.execute("UPDATE snooze SET until = ?", [until.0])).await?;
        *self.snooze.lock() = until;
        Ok(())
    }

    pub fn snoozed_until(&self) -> Option<Timestamp> {
        Some(*self.snooze.lock()).filter(|until| *until > Timestamp::now())
    }
}
