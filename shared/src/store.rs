//! SQLite on a thread of its own, with a schema version for each feature.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{mpsc, oneshot};

use crate::{Code, Context, Failure, Result};

/// Callers wait when this many jobs are ahead of them.
const QUEUED_JOBS: usize = 1024;

type Job = Box<dyn FnOnce(&mut Connection) + Send>;

#[derive(Clone)]
pub struct Store {
    jobs: mpsc::Sender<Job>,
    path: PathBuf,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> rusqlite::Result<_> {
            let connection = Connection::open(path)?;
            connection.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                 CREATE TABLE IF NOT EXISTS schemas (feature TEXT PRIMARY KEY, version INTEGER)",
            )?;
            Ok(connection)
        };
        let mut connection = open()
            .attempting(format_args!("open {}", path.display()))
            .map_err(|failure| failure.hint("the file is untouched; restore it or move it away"))?;
        let (jobs, mut queue) = mpsc::channel::<Job>(QUEUED_JOBS);
        let work = move || {
            while let Some(job) = queue.blocking_recv() {
                job(&mut connection);
            }
        };
        std::thread::Builder::new()
            .name("store".into())
            .spawn(work)
            .attempting("start a thread")?;
        Ok(Self { jobs, path: path.to_owned() })
    }

    /// Runs `job` after every job sent before it.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        // A closed queue drops `done`, which the next line reports.
        let _ = self.jobs.send(Box::new(|connection| drop(done.send(job(connection))))).await;
        let outcome = outcome.await.attempting("reach the database")?;
        outcome.attempting(format_args!("use {}", self.path.display()))
    }

    /// Applies the `steps` that this database has not seen. Released steps never change.
    pub async fn migrate(&self, feature: &'static str, steps: &'static [&str]) -> Result<()> {
        let found = self.run(move |connection| {
            let transaction = connection.transaction()?;
            let select = "SELECT version FROM schemas WHERE feature = ?";
            let found = transaction.query_row(select, [feature], |row| row.get(0)).optional()?;
            let found: usize = found.unwrap_or(0);
            if found < steps.len() {
                steps[found..].iter().try_for_each(|step| transaction.execute_batch(step))?;
                transaction
                    .execute("REPLACE INTO schemas VALUES (?, ?)", (feature, steps.len()))?;
            }
            transaction.commit().map(|()| found)
        });
        if found.await? > steps.len() {
            let message = format!("a newer Muster wrote {}", self.path.display());
            return Err(Failure::new(Code::NeedsUpgrade, message).hint("run that version"));
        }
        Ok(())
    }
}

/// A column that holds a value as JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> rusqlite::ToSql for Json<T> {
    fn to_sql(&self, slot: rusqlite::types::Assign<'_>) -> rusqlite::Result<()> {
        let json = serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        json.to_sql(slot)
    }
}

impl<T: DeserializeOwned> rusqlite::types::FromSql for Json<T> {
    fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Json)
            .map_err(|error| rusqlite::types::FromSqlError::Other(error.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn migrations_run_once_and_a_newer_schema_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("db")).unwrap();
        let steps = &["CREATE TABLE t (n)", "INSERT INTO t VALUES (1)"];
        store.migrate("t", &steps[..1]).await.unwrap();
        store.migrate("t", steps).await.unwrap();
        store.migrate("t", steps).await.unwrap();
        let count = store.run(|db| db.query_row("SELECT count(*) FROM t", [], |row| row.get(0)));
        assert_eq!(count.await, Ok(1));
        assert_eq!(store.migrate("t", &steps[..1]).await.unwrap_err().code, Code::NeedsUpgrade);
    }

    #[test]
    fn a_damaged_database_is_reported_and_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        std::fs::write(&path, [7; 4096]).unwrap();
        assert!(Store::open(&path).is_err());
        assert_eq!(std::fs::read(&path).unwrap(), [7; 4096]);
    }
}
