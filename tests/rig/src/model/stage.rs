//! The server's state, and its decision on each request.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use serde_json::Value;

use super::dialect::{Conversation, Plan, Window};
use super::script::{self, Answer, Step};
use super::{Api, ModelRequest};

pub(super) struct Stage {
    pub plan: Mutex<Plan>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    rules: Vec<(String, Vec<Step>)>,
    /// When each `LIMIT` ends, by the prompts that led to it, so that a retry meets the same deadline.
    limits: HashMap<Vec<String>, u64>,
    released: HashSet<String>,
    requests: Vec<ModelRequest>,
    closed: bool,
}

pub(super) enum Decision {
    /// Answer, after the `SLOW` and `HOLD` steps among `steps`.
    Answer {
        answer: Answer,
        steps: Vec<Step>,
    },
    Error {
        status: u16,
        message: String,
    },
    Limited {
        resets_at: u64,
    },
}

impl Stage {
    pub fn new(now: u64) -> Self {
        let plan = Plan {
            short: Window { used_percent: 42, resets_at: now + 3 * 3600 },
            week: Window { used_percent: 17, resets_at: now + 4 * 24 * 3600 },
        };
        Self { plan: Mutex::new(plan), state: Mutex::default(), changed: Condvar::new() }
    }

    pub fn decide(
        &self,
        api: Api,
        conversation: &Conversation,
        body: Value,
        credential: String,
        now: u64,
    ) -> Decision {
        if conversation.is_side_request() {
            return Decision::Answer {
                answer: Answer::title(conversation.wants_json),
                steps: Vec::new(),
            };
        }
        let mut state = self.state.lock();
        let decision = state.decide(conversation, now);
        state.requests.push(ModelRequest {
            api,
            model: conversation.model.clone(),
            prompt: conversation.prompt().to_owned(),
            tool_results: conversation.tool_results,
            credential,
            status: match decision {
                Decision::Answer { .. } => 200,
                Decision::Error { status, .. } => status,
                Decision::Limited { .. } => 429,
            },
            body: Arc::new(body),
        });
        decision
    }

    /// Sits out the `SLOW` and `HOLD` steps.
    pub fn pause(&self, steps: &[Step]) {
        let mut state = self.state.lock();
        for step in steps {
            match step {
                Step::Slow(time) => {
                    _ = self.changed.wait_while_for(&mut state, |state| !state.closed, *time)
                }
                Step::Hold(name) => {
                    self.changed.wait_while(&mut state, |state| {
                        !state.closed && !state.released.contains(name)
                    });
                }
                _ => {}
            }
        }
    }

    pub fn add_rule(&self, text: &str, script: Vec<Step>) {
        self.state.lock().rules.push((text.to_owned(), script));
    }

    pub fn release(&self, name: &str) {
        self.state.lock().released.insert(name.to_owned());
        self.changed.notify_all();
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.changed.notify_all();
    }

    pub fn requests(&self) -> Vec<ModelRequest> {
        self.state.lock().requests.clone()
    }
}

impl State {
    fn decide(&mut self, conversation: &Conversation, now: u64) -> Decision {
        let prompt = conversation.prompt();
        let script = match script::parse(prompt) {
            Ok(own) if !own.is_empty() => own,
            Ok(_) => self
                .rules
                .iter()
                .rfind(|rule| prompt.contains(&rule.0))
                .map(|rule| rule.1.clone())
                .unwrap_or_default(),
            Err(message) => return Decision::Error { status: 400, message },
        };
        let steps = script::next_response(&script, conversation.tool_results);
        for step in steps {
            match *step {
                Step::Error(status) => {
                    return Decision::Error { status, message: "Scripted error".into() };
                }
                Step::Limit(seconds) => {
                    let resets_at =
                        *self.limits.entry(conversation.prompts.clone()).or_insert(now + seconds);
                    if now < resets_at {
                        return Decision::Limited { resets_at };
                    }
                }
                _ => {}
            }
        }
        Decision::Answer {
            answer: Answer::from_steps(steps, conversation.tool_results),
            steps: steps.to_vec(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_keeps_its_deadline_through_retries_and_then_ends() {
        let mut conversation = Conversation::default();
        conversation
            .hear("LIMIT: 60 ;; SAY: back<system-reminder>\nERROR: 500\n</system-reminder>");
        let mut state = State::default();
        assert!(matches!(state.decide(&conversation, 100), Decision::Limited { resets_at: 160 }));
        assert!(matches!(state.decide(&conversation, 159), Decision::Limited { resets_at: 160 }));
        assert!(
            matches!(state.decide(&conversation, 160), Decision::Answer { answer, .. } if answer.pieces == ["back"])
        );
    }
}
