//! A model server that does what the prompt's script says. `docs/testing.md` lists the directives.

mod anthropic;
mod dialect;
mod gemini;
mod http;
mod openai;
mod script;
mod stage;

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;
use tiny_http::Server;

use self::stage::Stage;
use crate::namespaces::Door;
use crate::wait_for_value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// Claude Code and OpenCode.
    Anthropic,
    Gemini,
    OpenAi,
}

/// One request for a turn. Side requests, such as for a title, are not logged.
#[derive(Clone)]
pub struct ModelRequest {
    pub api: Api,
    pub model: String,
    /// What the user said last.
    pub prompt: String,
    /// How many tool results follow the prompt: 0 in a turn's first request.
    pub tool_results: usize,
    /// The key or token that it carried.
    pub credential: String,
    /// The HTTP status it got.
    pub status: u16,
    pub body: Arc<Value>,
}

impl std::fmt::Debug for ModelRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:?} {:?} after {} tool results: {}",
            self.api, self.prompt, self.tool_results, self.status
        )
    }
}

pub struct Model {
    url: String,
    stage: Arc<Stage>,
    door: Door,
    serving: Option<(Arc<Server>, JoinHandle<()>)>,
}

impl Model {
    pub(crate) fn start(door: Door) -> Self {
        let server = Arc::new(
            door.on_network(|| Server::http("127.0.0.1:0")).expect("start the model server"),
        );
        let stage = Arc::new(Stage::new(now()));
        let accept = {
            let (server, stage) = (server.clone(), stage.clone());
            move || {
                for request in server.incoming_requests() {
                    let stage = stage.clone();
                    // An error there is an agent hanging up, as it does when interrupted.
                    thread::spawn(move || http::serve(request, &stage));
                }
            }
        };
        Self {
            url: format!("http://{}", server.server_addr()),
            stage,
            door,
            serving: Some((server, thread::spawn(accept))),
        }
    }

    /// On its host's loopback.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Acts out `script` for a prompt that contains `text` and has no directive of its own. The newest rule wins.
    #[track_caller]
    pub fn rule(&self, text: &str, script: &str) {
        self.stage.add_rule(text, script::parse(script).expect("a valid script"));
    }

    /// Lets every `HOLD: NAME` go on, now and later.
    pub fn release(&self, name: &str) {
        self.stage.release(name);
    }

    /// Sets how much of the five-hour window later responses say is used.
    pub fn set_plan_used(&self, percent: u8) {
        self.stage.plan.lock().short.used_percent = percent;
    }

    pub fn requests(&self) -> Vec<ModelRequest> {
        self.stage.requests()
    }

    /// Waits for a request whose prompt contains `text`, and returns the first.
    #[track_caller]
    pub fn wait_for_prompt(&self, text: &str) -> ModelRequest {
        let find = |requests: &Vec<ModelRequest>| {
            requests.iter().find(|request| request.prompt.contains(text)).cloned()
        };
        let what = format!("a prompt with {text:?} to reach the model");
        find(&wait_for_value(&what, || self.requests(), |requests| find(requests).is_some()))
            .expect("accepted")
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.stage.close();
        let Some((server, accepting)) = self.serving.take() else { return };
        server.unblock();
        let _ = accepting.join();
        // The server stops by connecting to its own port, which must happen on its own network.
        self.door.on_network(|| drop(server));
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs())
}
