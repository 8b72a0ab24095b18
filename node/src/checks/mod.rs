//! Runs a project's check in a branch's worktree when its agent finishes. It needs no coordinator.

mod decide;
mod record;
mod runner;
mod verdict;

use muster_shared::{Context, Result, methods::CheckStart, rpc::Router, state::BranchRef};
use runner::{Request, Runner};
use tokio::sync::{mpsc, oneshot};

use crate::{Base, Call, panes::Panes, repos::Repos};

/// Callers wait when this many are ahead of them.
const QUEUED_REQUESTS: usize = 64;

pub(crate) struct Checks(mpsc::Sender<Request>);

impl Checks {
    pub async fn start(base: &Base, panes: &Panes, repos: &Repos) -> Result<Self> {
        let runner = Runner::restore(base.clone(), panes.clone(), repos.clone()).await?;
        let (requests, queue) = mpsc::channel(QUEUED_REQUESTS);
        tokio::spawn(runner.run(queue));
        Ok(Self(requests))
    }

    /// Answers once the branch's row says that its check is running.
    pub async fn run(&self, branch: BranchRef) -> Result<()> {
        let (answer, outcome) = oneshot::channel();
        // A closed queue drops `answer`, which the next line reports.
        let _ = self.0.send(Request { branch, answer }).await;
        outcome.await.attempting("start the check").flatten()
    }
}

pub(crate) fn routes(router: &mut Router<Call>) {
    router.call(|call: Call, request: CheckStart| async move {
        call.node.checks.run(request.branch).await
    });
}
