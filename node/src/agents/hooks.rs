//! Permission hooks that are kept waiting, so that an answer can go through one instead of keys.

use muster_shared::methods::Answer;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{adapters::PermissionRequest, reading::squeezed};

/// Further hooks return at once with nothing to say, and their questions are answered by keys.
const MOST_HELD: usize = 16;

#[derive(Default)]
pub(super) struct HeldHooks(Mutex<Vec<Held>>);

struct Held {
    request: PermissionRequest,
    output: oneshot::Sender<String>,
}

impl Held {
    fn is_for(&self, status_message: &str) -> bool {
        squeezed(&self.request.status_message) == squeezed(status_message)
    }
}

impl HeldHooks {
    /// What the hook should print: an answer, or nothing once its question has closed.
    pub async fn hold(&self, request: PermissionRequest) -> String {
        let (output, printed) = oneshot::channel();
        self.admit(Held { request, output });
        printed.await.unwrap_or_default()
    }

    fn admit(&self, hook: Held) {
        let mut held = self.0.lock();
        held.retain(|hook| !hook.output.is_closed());
        if held.len() < MOST_HELD {
            held.push(hook);
        }
    }

    /// False unless exactly one hook belongs to this status and can give this answer.
    pub fn answer(&self, status_message: &str, answer: Answer) -> bool {
        let mut held = self.0.lock();
        let matching: Vec<_> = held.extract_if(.., |hook| hook.is_for(status_message)).collect();
        let Ok([hook]) = <[Held; 1]>::try_from(matching) else { return false };
        (hook.request.reply)(answer).is_some_and(|reply| hook.output.send(reply).is_ok())
    }

    /// An agent leaves its hook running when a key answers first.
    pub fn release(&self, status_message: &str) {
        self.0.lock().retain(|hook| !hook.is_for(status_message));
    }

    pub fn release_all(&self) {
        self.0.lock().clear();
    }
}
