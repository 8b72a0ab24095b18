//! A command is recorded before it acts, and a repeat returns the first result.

use rusqlite::OptionalExtension;

use super::Method;
use crate::{Code, CommandId, Context, Failure, Result, Timestamp, store::Store, turns::Turns};

/// Callers repeat a command within minutes.
const KEPT_MS: u64 = 3_600_000;
const SCHEMA: &[&str] = &["
    CREATE TABLE commands (id TEXT PRIMARY KEY, at INTEGER NOT NULL, result TEXT);
    CREATE INDEX commands_by_age ON commands (at)"];

#[derive(Clone)]
pub struct Journal {
    store: Store,
    /// Makes a repeat wait while the first attempt is still running.
    running: Turns,
}

impl Journal {
    pub async fn open(store: &Store) -> Result<Self> {
        store.migrate("commands", SCHEMA).await?;
        Ok(Self { store: store.clone(), running: Turns::default() })
    }

    pub(super) async fn once<M: Method>(
        &self,
        command: Option<CommandId>,
        action: impl Future<Output = Result<M::Reply>>,
    ) -> Result<M::Reply> {
        let Some(command) = command else { return action.await };
        let key = format!("{} {command:.64}", M::INFO.name);
        let _turn = self.running.take(&key).await;
        match self.begin(key.clone()).await? {
            Some(Some(first)) => {
                serde_json::from_str(&first).attempting("read the first result")?
            }
            Some(None) => {
                Err(Failure::new(Code::Uncertain, "Muster stopped in the middle of this command")
                    .hint("see whether it took effect before you run it again"))
            }
            None => {
                let outcome = action.await;
                let result = serde_json::to_string(&outcome).attempting("encode a result")?;
                let finish = "UPDATE commands SET result = ? WHERE id = ?";
                if let Err(failure) = self.store.run(|db| db.execute(finish, (result, key))).await {
                    tracing::warn!("a command's result was not recorded: {failure}");
                }
                outcome
            }
        }
    }

    /// Records the command, or finds its earlier record and the result in it, if any.
    async fn begin(&self, key: String) -> Result<Option<Option<String>>> {
        let now = Timestamp::now().0;
        let record = move |db: &mut rusqlite::Connection| {
            let select = "SELECT result FROM commands WHERE id = ?";
            let earlier = db.query_row(select, [&key], |row| row.get(0)).optional()?;
            if earlier.is_none() {
                db.execute("DELETE FROM commands WHERE at < ?", [now.saturating_sub(KEPT_MS)])?;
                db.execute("INSERT INTO commands (id, at) VALUES (?, ?)", (&key, now))?;
            }
            Ok(earlier)
        };
        self.store.run(record).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PaneId, methods::PaneCreate};

    #[tokio::test]
    async fn a_repeat_gets_the_first_result_and_a_crash_is_admitted() {
        let folder = tempfile::tempdir().unwrap();
        let journal =
            Journal::open(&Store::open(&folder.path().join("db")).unwrap()).await.unwrap();
        let create =
            |id: &str| journal.once::<PaneCreate>(Some(id.into()), async { Ok(PaneId::random()) });
        let (first, racing) = tokio::join!(create("a"), create("a"));
        assert_eq!(first, racing);
        assert_eq!(first, create("a").await);
        assert_ne!(first, create("b").await);

        let (started, has_started) = tokio::sync::oneshot::channel();
        let never_ends = journal.once::<PaneCreate>(Some("c".into()), async {
            started.send(()).unwrap();
            std::future::pending().await
        });
        tokio::select! {
            _ = never_ends => unreachable!(),
            _ = has_started => {}
        }
        assert_eq!(create("c").await.unwrap_err().code, Code::Uncertain);
    }
}
