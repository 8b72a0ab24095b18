//! Gives each pane the branch of the worktree that it started in.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use muster_shared::{
    PaneId,
    state::{BranchRef, NodeChange, Pane, PaneKind},
};
use tokio::sync::watch;

use super::{blocking, tracker::Surveys};
use crate::{Base, panes::Panes};

pub(super) async fn keep_current(base: Base, panes: Panes, mut surveys: watch::Receiver<Surveys>) {
    let mut pane_changes = base.state.subscribe(|change| matches!(change, NodeChange::Pane(..)));
    // Each pane's folder, with links resolved as they are in worktrees' paths.
    let mut folders = BTreeMap::<PaneId, PathBuf>::new();
    loop {
        tokio::select! {
            _ = pane_changes.next() => {}
            Ok(()) = surveys.changed() => {}
        }
        let unseen: Vec<_> = base.state.read(|state| {
            folders.retain(|id, _| state.panes.contains_key(id));
            let unseen = state.panes.iter().filter(|(id, _)| !folders.contains_key(id));
            unseen.map(|(id, pane)| (id.clone(), PathBuf::from(&pane.cwd))).collect()
        });
        for (id, cwd) in unseen {
            let resolved = blocking(move || Ok(cwd.canonicalize().unwrap_or(cwd))).await;
            folders.insert(id, resolved.unwrap_or_default());
        }
        let relabelled: Vec<_> = {
            let (surveys, wanted) = (surveys.borrow(), base.wanted.borrow());
            let is_wanted =
                |branch: &BranchRef| wanted.checkouts.iter().any(|c| c.id == branch.project);
            base.state.read(|state| {
                let changed = folders.iter().filter_map(|(id, folder)| {
                    let pane = state.panes.get(id)?;
                    let branch = label(pane, folder, &surveys).filter(is_wanted);
                    (branch != pane.branch).then(|| (id.clone(), branch))
                });
                changed.collect()
            })
        };
        for (id, branch) in relabelled {
            panes.edit(&id, |pane| pane.branch = branch);
        }
    }
}

fn label(pane: &Pane, folder: &Path, surveys: &Surveys) -> Option<BranchRef> {
    let around = surveys.iter().flat_map(|(project, survey)| {
        let around = survey.worktrees.iter().filter(|(root, _)| folder.starts_with(root));
        around.map(move |(root, branch)| (root.as_os_str().len(), project, branch))
    });
    match around.max() {
        Some((_, project, Some(name))) if pane.kind != PaneKind::Check => {
            Some(BranchRef { project: project.clone(), name: name.clone() })
        }
        // A task's agent starts before its worktree has been scanned.
        None if pane.task.is_some() => pane.branch.clone(),
        // A check stays with the branch it judged, and so does a pane in the middle of a rebase or
        // in a deleted worktree, for as long as that branch lasts.
        _ => pane.branch.clone().filter(|branch| {
            surveys.get(&branch.project).is_none_or(|s| s.branches.contains_key(&branch.name))
        }),
    }
}
