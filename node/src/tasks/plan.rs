//! Every choice about a task's start, made and stored before anything is changed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use muster_shared::{
    Code, Context, Failure, PaneId, Result, TaskId,
    methods::{TaskStart, WantedCheckout},
    store::{Json, Store},
};
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use super::naming;
use crate::repos::layout::{self, Layout};

pub(super) const SCHEMA: &[&str] = &["
    CREATE TABLE task_starts (task TEXT PRIMARY KEY, root TEXT NOT NULL, plan TEXT NOT NULL)"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    /// The main worktree.
    pub root: PathBuf,
    pub branch: String,
    /// The commit to make the branch at, unless it was there before.
    pub start: Option<String>,
    pub worktree: PathBuf,
    /// A worktree of this branch that was deleted by hand and that git still lists.
    pub leftover: Option<PathBuf>,
    pub pane: PaneId,
    pub warning: Option<String>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Stage {
    Chosen,
    WorktreeMade,
    Started,
}

impl Plan {
    /// `earlier` are the plans of this checkout's other tasks, whose names stay taken. Blocks.
    pub fn choose(
        checkout: &WantedCheckout,
        request: &TaskStart,
        earlier: &[Self],
    ) -> Result<Self> {
        let root = Path::new(&checkout.path);
        let repo = layout::open(root)?;
        let layout = Layout::read(&repo, checkout.project.base.as_deref())?;
        let fetched = match &layout.remote {
            Some(remote) => layout::tips_under(&repo, &format!("refs/remotes/{remote}/")),
            None => Ok(Default::default()),
        };
        let fetched = fetched.attempting("read the remote's branches")?;
        let is_vacant = |branch: &str| {
            let path = naming::worktree(root, branch);
            let is_listed = layout.worktrees.iter().any(|tree| tree.path == path);
            let is_promised =
                earlier.iter().any(|p| p.worktree == path && p.stage != Stage::Started);
            path.symlink_metadata().is_err() && !is_listed && !is_promised
        };
        let branch = request.branch.clone().unwrap_or_else(|| {
            let planned = earlier.iter().map(|plan| &plan.branch);
            let taken: BTreeSet<_> =
                layout.branches.keys().chain(fetched.keys()).chain(planned).cloned().collect();
            naming::new_branch(&checkout.project.name, &request.prompt, &taken, is_vacant)
        });
        if let Some(in_use) = layout.worktree_of(&branch) {
            let message = format!("{branch} is checked out at {}", in_use.path.display());
            return Err(Failure::new(Code::Conflict, message)
                .hint("name another branch, or start an agent there with `muster agent start`"));
        }
        let start = match fetched.get(&branch) {
            _ if layout.branches.contains_key(&branch) => None,
            Some(pushed) => Some(pushed.to_string()),
            None => Some(layout.start_point()?.to_string()),
        };
        let leftover = layout.worktrees.iter().find(|tree| tree.branch.as_ref() == Some(&branch));
        let leftover = leftover.map(|tree| tree.path.clone()).filter(|path| !path.exists());
        let folder = naming::first_numbered(&branch, |name| {
            is_vacant(name) || leftover == Some(naming::worktree(root, name))
        });
        Ok(Self {
            root: root.to_owned(),
            worktree: naming::worktree(root, &folder),
            branch,
            start,
            leftover,
            pane: PaneId::random(),
            warning: None,
            stage: Stage::Chosen,
        })
    }

    pub async fn load(store: &Store, task: &TaskId) -> Result<Option<Self>> {
        let (select, task) = ("SELECT plan FROM task_starts WHERE task = ?", task.to_string());
        let found = store.run(move |db| db.query_row(select, [task], Self::from_row).optional());
        found.await
    }

    pub async fn all_in(store: &Store, root: String) -> Result<Vec<Self>> {
        let select = "SELECT plan FROM task_starts WHERE root = ?";
        store.run(move |db| db.prepare(select)?.query_map([root], Self::from_row)?.collect()).await
    }

    pub async fn save(&self, store: &Store, task: &TaskId) -> Result<()> {
        let row = (task.to_string(), self.root.display().to_string(), Json(self.clone()));
        store.run(|db| db.execute("REPLACE INTO task_starts VALUES (?, ?, ?)", row).map(drop)).await
    }

    pub async fn forget(store: &Store, task: &TaskId) -> Result<()> {
        let task = task.to_string();
        store.run(|db| db.execute("DELETE FROM task_starts WHERE task = ?", [task]).map(drop)).await
    }

    fn from_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<Self> {
        Ok(row.get::<_, Json<Self>>(0)?.0)
    }
}
