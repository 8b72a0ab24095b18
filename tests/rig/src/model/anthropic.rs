//! Anthropic's Messages API, as Claude Code and OpenCode use it.

use serde_json::{Value, json};

use super::dialect::*;
use super::script::{Answer, Call};

pub(super) struct Anthropic;

impl Dialect for Anthropic {
    fn read(&self, request: &Value) -> Conversation {
        let mut conversation = Conversation {
            model: text(&request["model"]).into(),
            tools: items(&request["tools"]).iter().map(|tool| text(&tool["name"]).into()).collect(),
            wants_json: !request["output_config"]["format"].is_null(),
            ..Conversation::default()
        };
        for message in
            items(&request["messages"]).iter().filter(|message| message["role"] == "user")
        {
            conversation.hear(text(&message["content"]));
            for block in items(&message["content"]) {
                match text(&block["type"]) {
                    "tool_result" => conversation.tool_results += 1,
                    _ => conversation.hear(text(&block["text"])),
                }
            }
        }
        conversation
    }

    fn plan_headers(&self, plan: Plan) -> Vec<(String, String)> {
        let header =
            |name: &str, value: String| (format!("anthropic-ratelimit-unified-{name}"), value);
        let mut headers = vec![header("representative-claim", "five_hour".into())];
        for (prefix, window) in [("", plan.short), ("5h-", plan.short), ("7d-", plan.week)] {
            let status = if window.used_percent < 100 { "allowed" } else { "rejected" };
            headers.push(header(&format!("{prefix}status"), status.into()));
            headers.push(header(&format!("{prefix}reset"), window.resets_at.to_string()));
            if !prefix.is_empty() {
                let used = f64::from(window.used_percent) / 100.0;
                headers.push(header(&format!("{prefix}utilization"), used.to_string()));
            }
        }
        if plan.short.used_percent == 100 {
            headers.push((
                "retry-after".into(),
                plan.short.resets_at.saturating_sub(super::now()).max(1).to_string(),
            ));
        }
        headers
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            400 => "invalid_request_error",
            401 => "authentication_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            _ => "api_error",
        };
        json!({ "type": "error", "error": { "type": kind, "message": message } })
    }

    fn limit_error(&self, _resets_at: u64) -> Value {
        self.error(429, "Usage limit reached")
    }

    fn render(&self, answer: &Answer, conversation: &Conversation) -> Rendered {
        let mut blocks = Blocks::default();
        if !answer.pieces.is_empty() {
            let deltas =
                answer.pieces.iter().map(|piece| json!({ "type": "text_delta", "text": piece }));
            blocks.add(
                json!({ "type": "text", "text": "" }),
                deltas,
                "text",
                answer.pieces.concat().into(),
            );
        }
        if let Some(call) = &answer.call {
            let (name, input) = match call {
                Call::Shell { command, .. } => {
                    let lower_case = conversation.tools.iter().any(|tool| tool == "bash");
                    let shell = if lower_case { "bash" } else { "Bash" };
                    (shell, json!({ "command": command, "description": "A scripted step" }))
                }
                Call::Tool { name, input } => (name.as_str(), input.clone()),
            };
            let delta = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
            let empty =
                json!({ "type": "tool_use", "id": fresh_id("toolu"), "name": name, "input": {} });
            blocks.add(empty, [delta], "input", input);
        }

        let stop_reason = if answer.call.is_some() { "tool_use" } else { "end_turn" };
        let usage = json!({
            "input_tokens": FRESH_TOKENS, "cache_read_input_tokens": CACHED_TOKENS,
            "cache_creation_input_tokens": 0, "output_tokens": OUTPUT_TOKENS,
        });
        let mut message = json!({
            "type": "message", "id": fresh_id("msg"), "role": "assistant", "model": conversation.model,
            "content": [], "stop_reason": null, "usage": usage,
        });
        let opening = json!({ "type": "message_start", "message": message });
        message["content"] = blocks.finished.into();
        message["stop_reason"] = stop_reason.into();
        blocks.events.extend([
            Event::Other(json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage })),
            Event::Other(json!({ "type": "message_stop" })),
        ]);
        Rendered { whole: message, opening, events: blocks.events }
    }
}

#[derive(Default)]
struct Blocks {
    finished: Vec<Value>,
    events: Vec<Event>,
}

impl Blocks {
    /// Adds a block that starts as `block` and, through `deltas`, ends with `value` in `field`.
    fn add(
        &mut self,
        mut block: Value,
        deltas: impl IntoIterator<Item = Value>,
        field: &str,
        value: Value,
    ) {
        let index = self.finished.len();
        self.events.push(Event::Other(
            json!({ "type": "content_block_start", "index": index, "content_block": block }),
        ));
        for delta in deltas {
            self.events.push(Event::Text(
                json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            ));
        }
        self.events.push(Event::Other(json!({ "type": "content_block_stop", "index": index })));
        block[field] = value;
        self.finished.push(block);
    }
}
