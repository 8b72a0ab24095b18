//! Tasks: a prompt, recorded first, then placed on a machine and followed through its pane.

mod commands;
mod executor;
mod follow;
mod placement;

use std::{collections::BTreeMap, sync::Arc};

use muster_shared::{
    Code, Failure, MachineId, Result, TaskId,
    rpc::Router,
    state::{FleetChange, Task, TaskState},
    store::{Json, Store},
};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{Coordinator, call::Call, fleet::Fleet};

const SCHEMA: &[&str] =
    &["CREATE TABLE tasks (id TEXT PRIMARY KEY, task TEXT NOT NULL, request TEXT NOT NULL)"];
/// Past this, a new task takes the place of the oldest that is neither queued nor running.
const MOST_TASKS: usize = 5000;

pub fn routes(router: &mut Router<Call>) {
    router.call(commands::create);
    router.call(commands::list);
    router.call(commands::cancel);
}

/// What was asked for, which never changes. What became of it is the [`Task`].
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Request {
    prompt: String,
    model: Option<String>,
    account: Option<String>,
    branch: Option<String>,
    labels: BTreeMap<String, String>,
    pinned: Option<MachineId>,
    /// Its owner was an admin when they asked.
    may_use_own_node: bool,
}

pub struct Tasks {
    store: Store,
    fleet: Fleet,
    /// Ticks when a waiting task might now be able to start, or no longer need to.
    prospects: watch::Sender<()>,
}

/// Picks up where the last process left off.
pub async fn resume(coordinator: &Arc<Coordinator>) -> Result<()> {
    let mut queued: Vec<_> = coordinator.fleet.read(|state| {
        let queued = state.tasks.iter().filter(|(_, task)| task.state == TaskState::Queued);
        queued.map(|(id, task)| (task.created, id.clone())).collect()
    });
    queued.sort();
    for (_, id) in queued {
        let request = coordinator.tasks.request(&id).await?;
        tokio::spawn(executor::drive(coordinator.clone(), id, request, None));
    }
    tokio::spawn(follow::follow(coordinator.clone()));
    Ok(())
}

impl Tasks {
    pub async fn open(store: &Store, fleet: &Fleet) -> Result<Self> {
        store.migrate("tasks", SCHEMA).await?;
        let saved = store.run(|db| {
            let mut select = db.prepare("SELECT id, task FROM tasks")?;
            let rows = select.query_map([], |row| {
                let (id, Json(task)): (String, _) = (row.get(0)?, row.get(1)?);
                Ok(FleetChange::Task(id.into(), Some(task)))
            })?;
            rows.collect::<rusqlite::Result<Vec<_>>>()
        });
        fleet.publish(saved.await?);
        Ok(Self { store: store.clone(), fleet: fleet.clone(), prospects: watch::Sender::new(()) })
    }

    fn get(&self, id: &TaskId) -> Option<Task> {
        self.fleet.read(|state| state.tasks.get(id).cloned())
    }

    async fn request(&self, id: &TaskId) -> Result<Request> {
        let (select, key) = ("SELECT request FROM tasks WHERE id = ?", id.to_string());
        let found = self.store.run(|db| db.query_row(select, [key], |row| row.get(0)));
        found.await.map(|Json(request)| request)
    }

    async fn insert(&self, id: &TaskId, task: Task, request: Request) -> Result<()> {
        self.make_room().await?;
        let row = (id.to_string(), Json(task.clone()), Json(request));
        self.store.run(|db| db.execute("INSERT INTO tasks VALUES (?, ?, ?)", row)).await?;
        self.fleet.publish([FleetChange::Task(id.clone(), Some(task))]);
        Ok(())
    }

    async fn make_room(&self) -> Result<()> {
        if self.fleet.read(|state| state.tasks.len()) < MOST_TASKS {
            return Ok(());
        }
        let oldest = self.fleet.read(|state| {
            let is_over =
                |task: &Task| !matches!(task.state, TaskState::Queued | TaskState::Running);
            let over = state.tasks.iter().filter(|(_, task)| is_over(task));
            over.min_by_key(|(_, task)| task.created).map(|(id, _)| id.clone())
        });
        let oldest = oldest.ok_or_else(|| {
            Failure::new(Code::TooLarge, format!("{MOST_TASKS} tasks are queued or running"))
                .hint("wait for some to finish, or cancel some")
        })?;
        self.delete(&oldest).await
    }

    /// Shows the change at once, so that the next decision sees it, and returns once it is on disk.
    async fn edit(&self, id: &TaskId, change: impl FnOnce(&mut Task)) -> Result<()> {
        let Some(before) = self.get(id) else { return Ok(()) };
        let mut task = before.clone();
        change(&mut task);
        if task == before {
            return Ok(());
        }
        self.fleet.publish([FleetChange::Task(id.clone(), Some(task.clone()))]);
        let row = (Json(task), id.to_string());
        self.store
            .run(|db| db.execute("UPDATE tasks SET task = ? WHERE id = ?", row))
            .await
            .map(drop)
    }

    async fn delete(&self, id: &TaskId) -> Result<()> {
        let key = id.to_string();
        self.store.run(|db| db.execute("DELETE FROM tasks WHERE id = ?", [key])).await?;
        self.fleet.publish([FleetChange::Task(id.clone(), None)]);
        Ok(())
    }
}
