//! Long jobs that report as they go, and finish whether or not anyone is still listening.

use muster_shared::{
    Context, Result,
    methods::{MachineRow, Progress},
    rpc::{Method, Pending},
};
use tokio::sync::mpsc;

/// Reports that a slow listener has no room for are dropped.
const UNSENT_REPORTS: usize = 256;

pub struct Reporter(mpsc::Sender<Progress>);

impl Reporter {
    pub fn step(&self, what: impl Into<String>) {
        let _ = self.0.try_send(Progress::Step(what.into()));
    }

    pub fn copying(&self, sent: u64, total: u64) {
        let _ = self.0.try_send(Progress::Copying { sent, total });
    }
}

pub async fn run<M, F>(pending: Pending<M>, job: impl FnOnce(Reporter) -> F) -> Result<()>
where
    M: Method<Reply = (), Item = Result<Progress>>,
    F: Future<Output = Result<MachineRow>> + Send + 'static,
{
    let (mut listener, _staying) = pending.accept(()).await?;
    let (reporter, mut reports) = mpsc::channel(UNSENT_REPORTS);
    let job = tokio::spawn(job(Reporter(reporter)));
    while let Some(report) = reports.recv().await {
        listener.send(&Ok(report)).await?;
    }
    listener.send(&job.await.attempting("finish the job").flatten().map(Progress::Done)).await
}
