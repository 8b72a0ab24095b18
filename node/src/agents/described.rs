//! A session's manifest: kept current while it runs, and used for its keys.

use std::{sync::Arc, time::Duration};

use muster_shared::{Code, Failure, Result, config::Catalogue, screen::Input, state::AgentState};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    adapters::Adapter,
    reading::{Reading, Snapshot},
    session::Session,
    tracker::{Evidence, Tracker},
};

/// Between two keys. Two Escapes at once would read as one key.
const KEY_GAP: Duration = Duration::from_millis(150);
const STOPPING: Duration = Duration::from_secs(15);

/// Stands in for an adapter where there are only rules, so that the screen counts.
struct RulesOnly;

impl Adapter for RulesOnly {
    fn name(&self) -> &'static str {
        ""
    }

    fn wiring(&self) -> Vec<String> {
        Vec::new()
    }

    fn read(&self, _screen: &Snapshot) -> Reading {
        Reading::Unrecognised
    }

    fn is_limit(&self, _error: &str) -> bool {
        false
    }
}

fn apply(session: &Session, manifests: &Catalogue) {
    let name = session.tracked(|tracker| tracker.agent().name.clone());
    let (manifest, problem) = match manifests.get(&name).cloned().transpose() {
        Ok(manifest) => (manifest.unwrap_or_default(), None),
        Err(failure) => (Default::default(), Some(failure.message)),
    };
    let by_rules = (!manifest.rules.is_empty()).then_some(&RulesOnly as &dyn Adapter);
    *session.manifest.lock() = manifest;
    session.observe(Evidence::Manifest { reader: session.adapter.or(by_rules), problem });
    session.check(|_| ());
}

pub(super) async fn follow(session: &Session, mut manifests: watch::Receiver<Arc<Catalogue>>) {
    loop {
        let current = manifests.borrow_and_update().clone();
        apply(session, &current);
        if manifests.changed().await.is_err() {
            return;
        }
    }
}

pub(super) async fn interrupt(session: &Session) -> Result<()> {
    let _one_at_a_time = session.answering.lock().await;
    let (id, agent) = (session.id(), session.check(|tracker| tracker.agent().clone()));
    let by_hand = format!("stop it in the pane, with `muster --pane {id}`");
    if agent.state != AgentState::Working {
        let message = format!("nothing was pressed, since {id} is {}", agent.state);
        return Err(Failure::new(Code::Conflict, message).hint("see `muster agent list`"));
    }
    let keys = session.manifest.lock().keys.interrupt.clone();
    if keys.is_empty() {
        let message = format!("{}'s manifest has no `keys.interrupt`", agent.name);
        return Err(Failure::new(Code::Invalid, message).hint(by_hand));
    }
    let works = |tracker: &Tracker| {
        (tracker.agent().state, tracker.agent().turn) == (AgentState::Working, agent.turn)
    };
    for key in keys.iter().filter_map(|name| name.as_str().parse().ok()) {
        if session.check(works) {
            session.pane.send(&Input::Key(key))?;
            sleep(KEY_GAP).await;
        }
    }
    let stopped = session.until(|tracker| (!works(tracker)).then_some(()));
    let not_stopped = |_| Failure::new(Code::TimedOut, "the agent has not stopped").hint(by_hand);
    timeout(STOPPING, stopped).await.map_err(not_stopped)?;
    session.publish().await;
    Ok(())
}
