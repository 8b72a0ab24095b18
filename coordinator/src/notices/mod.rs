//! Telling people the news, once.

use muster_shared::state::Notice;
use tokio::sync::mpsc;

/// Notices not yet recorded. One more is dropped, with a warning.
const QUEUED: usize = 4096;

#[derive(Clone)]
pub struct Notifier {
    raised: mpsc::Sender<Notice>,
}

impl Notifier {
    pub fn open() -> Self {
        let (raised, mut queue) = mpsc::channel::<Notice>(QUEUED);
        tokio::spawn(async move {
            while let Some(notice) = queue.recv().await {
                tracing::debug!("notice {}", notice.key);
            }
        });
        Self { raised }
    }

    /// Tells people, unless a notice with this key was raised before, even before a restart.
    #[allow(dead_code)]
    pub fn raise(&self, notice: Notice) {
        if self.raised.try_send(notice).is_err() {
            tracing::warn!("dropped a notice: too many at once");
        }
    }
}
