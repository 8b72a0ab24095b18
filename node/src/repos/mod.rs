//! This machine's checkouts. gix reads them when files change; the git CLI writes.

mod branches;
mod contents;
mod git;
mod identity;
mod labels;
pub(crate) mod layout;
mod scan;
#[cfg(test)]
pub(crate) mod scratch;
mod status;
mod tracker;
mod watch;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub(crate) use contents::{Contents, Digest};
pub(crate) use git::Git;
use muster_shared::{
    Code, Context, Failure, ProjectId, Result,
    methods::{ProjectResolve, WantedCheckout},
    rpc::Router,
    state::BranchRef,
};
use parking_lot::Mutex;
pub(crate) use scan::Survey;
use tokio::sync::watch::{Receiver, Sender};
pub(crate) use tracker::Surveys;
use tracker::{Outlet, Tracker};

use crate::{Base, Call, panes::Panes, paths};

/// Start-up waits this long for the first scans, so that a restart does not blank the rows.
const FIRST_SCANS: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Repos {
    base: Base,
    outlet: Outlet,
    trackers: Arc<Mutex<BTreeMap<ProjectId, Tracker>>>,
}

impl Repos {
    pub async fn start(base: &Base, panes: &Panes) -> Self {
        let outlet = Outlet { state: base.state.clone(), surveys: Sender::default() };
        let repos = Self { base: base.clone(), outlet, trackers: Arc::default() };
        repos.follow_wanted();
        let (follower, mut wanted) = (repos.clone(), base.wanted.clone());
        tokio::spawn(async move {
            while wanted.changed().await.is_ok() {
                follower.follow_wanted();
            }
        });
        tokio::spawn(labels::keep_current(base.clone(), panes.clone(), repos.surveys()));
        let (mut surveys, count) = (repos.surveys(), repos.trackers.lock().len());
        let scanned = surveys.wait_for(|surveys| surveys.len() >= count);
        let _ = tokio::time::timeout(FIRST_SCANS, scanned).await;
        repos
    }

    /// The checkouts that have been read, as of their last scan.
    pub fn surveys(&self) -> Receiver<Surveys> {
        self.outlet.surveys.subscribe()
    }

    /// A project's settings and path on this machine.
    pub fn checkout(&self, project: &ProjectId) -> Result<WantedCheckout> {
        let wanted = self.base.wanted.borrow();
        wanted.checkouts.iter().find(|c| c.id == *project).cloned().ok_or_else(no_checkout)
    }

    /// Reads the refs and that branch's worktree now, and publishes them before it answers.
    pub async fn refresh(&self, branch: &BranchRef) -> Result<Arc<Survey>> {
        self.follow_wanted();
        let asked =
            self.trackers.lock().get(&branch.project).map(|t| t.refresh(branch.name.clone()));
        asked.ok_or_else(no_checkout)?.await
    }

    fn follow_wanted(&self) {
        let (wanted, mut trackers) = (self.base.wanted.borrow(), self.trackers.lock());
        trackers.retain(|id, tracker| {
            let stays = wanted.checkouts.iter().any(|c| c.id == *id && c.path == tracker.path);
            if !stays {
                self.outlet.publish(id, None);
            }
            stays
        });
        for checkout in &wanted.checkouts {
            let start = || Tracker::start(checkout, self.outlet.clone());
            let tracker = trackers.entry(checkout.id.clone()).or_insert_with(start);
            if *tracker.base.borrow() != checkout.project.base {
                tracker.base.send_replace(checkout.project.base.clone());
            }
        }
    }
}

fn no_checkout() -> Failure {
    Failure::new(Code::NotFound, "this machine has no checkout of that project")
        .hint("add one with `muster project add PATH -m MACHINE`")
}

/// Runs reads of a repository off the runtime.
pub(crate) async fn blocking<T: Send + 'static>(
    read: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(read).await.attempting("read the repository").flatten()
}

pub(crate) fn routes(router: &mut Router<Call>) {
    router.call(|_, request: ProjectResolve| {
        blocking(move || identity::resolve(&paths::folder(Some(&request.path))?))
    });
}
