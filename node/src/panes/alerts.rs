//! Silence and activity alerts, for panes that have no agent to speak for them.

use std::{sync::Arc, time::Duration};

use muster_shared::state::{Alert, Monitor};

use super::{LivePane, Panes};

/// How often a pane that keeps printing is looked at.
const GLANCE: Duration = Duration::from_millis(250);

/// Starts, changes or stops the watch, to match the pane's record.
pub fn follow(panes: &Panes, pane: &Arc<LivePane>) {
    let monitor = panes.record(pane.id(), |record| record.monitor).unwrap_or_default();
    let watch = (monitor != Monitor::default()).then(|| {
        let (panes, pane, changes) = (panes.clone(), pane.clone(), pane.changes());
        tokio::spawn(async move {
            tokio::select! {
                () = raise(&panes, &pane, monitor, changes) => {}
                () = pane.closed() => {}
            }
        })
    });
    let earlier =
        std::mem::replace(&mut *pane.alerts.lock(), watch.map(|task| task.abort_handle()));
    earlier.inspect(|task| task.abort());
}

async fn raise(
    panes: &Panes,
    pane: &LivePane,
    monitor: Monitor,
    mut changes: tokio::sync::watch::Receiver<()>,
) {
    let alert = |wanted: bool, alert| {
        if wanted && !pane.is_watched() {
            panes.edit(pane.id(), |record| record.alert = Some(alert));
        }
    };
    while changes.changed().await.is_ok() {
        let silence =
            Duration::from_secs(panes.0.base.config.get_or_default().notify.silence.into());
        loop {
            alert(monitor.activity, Alert::Activity);
            tokio::time::sleep(GLANCE).await;
            if tokio::time::timeout(silence.saturating_sub(GLANCE), changes.changed())
                .await
                .is_err()
            {
                break alert(monitor.silence, Alert::Silence);
            }
        }
    }
}
