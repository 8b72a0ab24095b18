//! The git commands that make a task's branch and worktree, and that take them back.

use std::{fs::File, path::Path, time::Duration};

use muster_shared::{Context, Result, methods::WantedCheckout};

use super::plan::Plan;
use crate::repos::{
    Git, blocking,
    layout::{self, Layout},
};

const FETCH_LIMIT: Duration = Duration::from_secs(30);

/// A failure is only a warning: work can start from what is here.
pub(super) async fn fetch_base(checkout: WantedCheckout) -> Result<Option<String>> {
    let read = move || {
        Layout::read(&layout::open(checkout.path.as_ref())?, checkout.project.base.as_deref())
    };
    let Layout { root, remote, base, .. } = blocking(read).await?;
    let Some(remote) = remote else { return Ok(None) };
    let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"];
    let refspec = format!("+refs/heads/{base}:refs/remotes/{remote}/{base}");
    let git = Git::new(&root, &fetch).operand(remote).operand(refspec).within(FETCH_LIMIT);
    let failure = git.run().await.err();
    Ok(failure.map(|failure| format!("started from {base} as this machine has it: {failure}")))
}

/// Waits for a `git worktree add` that an earlier node left running.
pub(super) async fn lock(path: &Path) -> Result<File> {
    let path = path.to_owned();
    blocking(move || {
        let file = File::options().read(true).append(true).create(true).open(&path);
        let locked = file.and_then(|file| file.lock().map(|()| file));
        locked.attempting(format_args!("lock {}", path.display()))
    })
    .await
}

pub(super) async fn make(plan: &Plan, lock: File) -> Result<()> {
    if let Some(leftover) = &plan.leftover {
        // If this fails, so does adding the new one, and that says why.
        let _ = Git::new(&plan.root, &["worktree", "remove"]).operand(leftover).run().await;
    }
    if let Some(start) = &plan.start {
        let branch = Git::new(&plan.root, &["branch", "--no-track"]);
        branch.operand(&plan.branch).operand(start).run().await?;
    }
    let add = Git::new(&plan.root, &["worktree", "add", "--quiet"]);
    add.operand(&plan.worktree).operand(&plan.branch).holding(lock).run().await
}

/// Takes back however much of [`make`] was done, so each step may find nothing to do. Only for a
/// worktree that no agent has been in.
pub(super) async fn unmake(plan: &Plan) {
    let remove = Git::new(&plan.root, &["worktree", "remove", "--force", "--force"]);
    let _ = remove.operand(&plan.worktree).run().await;
    for folder in plan.worktree.ancestors().take(2) {
        let _ = tokio::fs::remove_dir(folder).await;
    }
    if let Some(start) = &plan.start {
        // Given the old value, git keeps a branch that has gained commits.
        let delete = Git::new(&plan.root, &["update-ref", "-d"]);
        let _ = delete.operand(format!("refs/heads/{}", plan.branch)).operand(start).run().await;
    }
}
