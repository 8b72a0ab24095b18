//! The socket that agents' hooks talk to. A permission hook may be kept waiting there, so that an
//! answer can go through it instead of keys.

use std::{io, sync::Arc, time::Duration};

use muster_shared::{hook, link::local::Listener, methods::Answer, state::Tool};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    sync::oneshot,
    time::timeout,
};

use super::{adapters::HookReply, event::Event, session::Session, tracker::Evidence};
use crate::{Node, pane_socket::pane_of};

/// Further hooks return at once with nothing to say, and their questions are answered by keys.
const MOST_HELD: usize = 16;
/// How long a hook has to send its payload.
const SENDING: Duration = Duration::from_secs(5);

pub(crate) async fn serve(node: Arc<Node>, listener: Listener) {
    loop {
        tokio::spawn(serve_hook(node.clone(), listener.accept().await));
    }
}

/// Closing the socket lets the hook go with nothing to say, so the agent is never held up.
async fn serve_hook(node: Arc<Node>, mut socket: UnixStream) -> io::Result<()> {
    let pid = socket.peer_cred()?.pid();
    let pane = pid.and_then(|pid| pane_of(&node, pid.cast_unsigned()));
    let Some(session) = pane.and_then(|pane| node.agents.session(&pane).ok()) else {
        return Ok(());
    };
    let reply = match timeout(SENDING, read_payload(&mut socket)).await?? {
        Ok(payload) => hear(&session, &payload),
        Err(fault) => {
            session.observe(Evidence::Unreadable(fault));
            None
        }
    };
    let Some(reply) = reply else { return Ok(()) };
    socket.write_u8(hook::TAKEN).await?;
    let reply = tokio::select! {
        reply = reply => reply.unwrap_or_default(),
        _ = socket.read_u8() => return Ok(()),
    };
    socket.write_all(reply.as_bytes()).await
}

async fn read_payload(socket: &mut UnixStream) -> io::Result<Result<Value, &'static str>> {
    let length = socket.read_u32_le().await?;
    if length > hook::LARGEST_PAYLOAD {
        return Ok(Err("a payload over 1 MiB"));
    }
    let mut payload = vec![0; length as usize];
    socket.read_exact(&mut payload).await?;
    Ok(serde_json::from_slice(&payload).map_err(|_| "a payload that is not JSON"))
}

/// If the hook is to wait, what it will print.
fn hear(session: &Session, payload: &Value) -> Option<oneshot::Receiver<String>> {
    let adapter = session.adapter?;
    let (events, mut requested) = (adapter.hear(payload), None);
    if events.is_empty() {
        session.observe(Evidence::Unreadable("an event that this version does not know"));
    }
    for event in events {
        if let Event::Requested(tool) | Event::RequestedBySubagent { tool, .. } = &event {
            requested = Some(tool.clone());
        }
        session.observe(Evidence::Event(event));
    }
    session.hooks.hold(requested?, adapter.hook_reply(payload)?)
}

#[derive(Default)]
pub(super) struct HeldHooks(Mutex<Vec<Held>>);

struct Held {
    tool: Tool,
    reply: HookReply,
    output: oneshot::Sender<String>,
}

impl HeldHooks {
    fn hold(&self, tool: Tool, reply: HookReply) -> Option<oneshot::Receiver<String>> {
        let mut held = self.0.lock();
        held.retain(|hook| !hook.output.is_closed());
        (held.len() < MOST_HELD).then(|| {
            let (output, printed) = oneshot::channel();
            held.push(Held { tool, reply, output });
            printed
        })
    }

    /// False unless exactly one hook asks about this tool and can give this answer.
    pub fn answer(&self, tool: &Tool, answer: Answer) -> bool {
        let mut held = self.0.lock();
        let matching: Vec<_> = (0..held.len()).filter(|&index| held[index].tool == *tool).collect();
        let [index] = matching[..] else { return false };
        (held[index].reply)(answer)
            .is_some_and(|reply| held.remove(index).output.send(reply).is_ok())
    }

    /// Lets the others go: an agent leaves its hook running when a key answers first.
    pub fn keep(&self, is_open: impl Fn(&Tool) -> bool) {
        self.0.lock().retain(|hook| is_open(&hook.tool));
    }

    pub fn release_all(&self) {
        self.0.lock().clear();
    }
}
