//! Keeps one checkout's rows current: waits for events, scans, publishes.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use muster_shared::{
    Code, Context, Failure, ProjectId, Result,
    methods::WantedCheckout,
    state::{Branch, BranchRef, NodeChange, NodeState, Publisher},
};
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::{AbortHandle, spawn_blocking},
    time::sleep,
};

use super::{
    scan::{Scanner, Survey},
    watch::Events,
};

/// A burst of events is gathered for this long, counted from its first, so that constant writes
/// cannot put a scan off.
const GATHER: Duration = Duration::from_millis(20);
/// After a scan, events wait this many times as long as it took, up to the longest rest.
const REST_FACTOR: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(2);
const POLL_WHEN_BLIND: Duration = Duration::from_secs(5);
/// Callers wait when this many are ahead of them.
const QUEUED_REFRESHES: usize = 64;

pub(crate) type Surveys = BTreeMap<ProjectId, Arc<Survey>>;

pub(super) struct Refresh {
    branch: String,
    answer: oneshot::Sender<Arc<Survey>>,
}

#[derive(Clone)]
pub(super) struct Outlet {
    pub state: Publisher<NodeState>,
    pub surveys: watch::Sender<Surveys>,
}

impl Outlet {
    /// Replaces a project's rows. The `check` of each branch is left to the checks.
    pub fn publish(&self, project: &ProjectId, survey: Option<Arc<Survey>>) {
        let none = BTreeMap::new();
        let rows = survey.as_ref().map_or(&none, |survey| &survey.branches);
        let key = |name: &str| BranchRef { project: project.clone(), name: name.to_owned() };
        self.state.update(|state| {
            let checkout = survey.as_ref().map(|survey| survey.checkout.clone());
            let mut changes = vec![NodeChange::Checkout(project.clone(), checkout)];
            let own = state.branches.range(key("")..).take_while(|row| row.0.project == *project);
            let gone = own.filter(|(branch, _)| !rows.contains_key(&branch.name));
            changes.extend(gone.map(|(branch, _)| NodeChange::Branch(branch.clone(), None)));
            changes.extend(rows.iter().map(|(name, row)| {
                let check = state.branches.get(&key(name)).and_then(|row| row.check.clone());
                NodeChange::Branch(key(name), Some(Branch { check, ..row.clone() }))
            }));
            changes
        });
        self.surveys.send_modify(|surveys| match survey {
            Some(survey) => drop(surveys.insert(project.clone(), survey)),
            None => drop(surveys.remove(project)),
        });
    }
}

/// Dropping it stops the tracking.
pub(super) struct Tracker {
    pub path: String,
    pub base: watch::Sender<Option<String>>,
    refreshes: mpsc::Sender<Refresh>,
    task: AbortHandle,
}

impl Tracker {
    pub fn start(wanted: &WantedCheckout, outlet: Outlet) -> Self {
        let (base, bases) = watch::channel(wanted.project.base.clone());
        let (refreshes, requests) = mpsc::channel(QUEUED_REFRESHES);
        let task = tokio::spawn(track(wanted.clone(), bases, requests, outlet)).abort_handle();
        Self { path: wanted.path.clone(), base, refreshes, task }
    }

    pub fn refresh(&self, branch: String) -> impl Future<Output = Result<Arc<Survey>>> + use<> {
        let refreshes = self.refreshes.clone();
        async move {
            let (answer, survey) = oneshot::channel();
            // A closed queue drops `answer`, which the next line reports.
            let _ = refreshes.send(Refresh { branch, answer }).await;
            survey.await.map_err(|_| {
                Failure::new(Code::Failed, "the checkout was not read to the end").hint("try again")
            })
        }
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn track(
    wanted: WantedCheckout,
    mut base: watch::Receiver<Option<String>>,
    mut requests: mpsc::Receiver<Refresh>,
    outlet: Outlet,
) {
    let events = Arc::<Events>::default();
    let (mut kept, mut request) = (None::<Scanner>, None::<Refresh>);
    loop {
        let started = Instant::now();
        let (path, source, earlier) = (wanted.path.clone(), events.clone(), kept.take());
        let chosen_base = base.borrow_and_update().clone();
        let fresh = request.as_ref().map(|request| request.branch.clone());
        let scan = spawn_blocking(move || {
            let touched = std::mem::take(&mut *source.touched.lock());
            let mut scanner = earlier.unwrap_or_else(|| Scanner::new(path.into(), source));
            (Arc::new(scanner.scan(&touched, chosen_base, fresh.as_deref())), scanner)
        });
        let answer = request.take().map(|request| request.answer);
        match scan.await.attempting(format_args!("read {}", wanted.path)) {
            Ok((survey, scanner)) => {
                kept = Some(scanner);
                outlet.publish(&wanted.id, Some(survey.clone()));
                if let Some(answer) = answer {
                    let _ = answer.send(survey);
                }
            }
            Err(failure) => {
                drop(answer);
                tracing::error!("{failure}");
            }
        }
        let rest = (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
        let is_blind = kept.as_ref().is_none_or(Scanner::is_blind);
        let next_event = async {
            sleep(rest).await;
            if is_blind {
                sleep(POLL_WHEN_BLIND).await;
                events.touched.lock().everything = true;
            } else {
                events.arrived.notified().await;
                sleep(GATHER).await;
            }
        };
        tokio::select! {
            () = next_event => {}
            Ok(()) = base.changed() => {}
            Some(next) = requests.recv() => request = Some(next),
        }
    }
}
