//! OpenAI's Responses API, as Codex uses it.

use serde_json::{Value, json};

use super::dialect::*;
use super::script::{Answer, Call};

pub(super) struct OpenAi;

impl Dialect for OpenAi {
    fn read(&self, request: &Value) -> Conversation {
        let mut conversation = Conversation {
            model: text(&request["model"]).into(),
            tools: tool_names(request),
            wants_json: !request["text"]["format"].is_null(),
            ..Conversation::default()
        };
        for item in items(&request["input"]) {
            conversation.tools.extend(tool_names(item));
            let parts = items(&item["content"]);
            match text(&item["type"]) {
                kind if kind.ends_with("_call_output") => conversation.tool_results += 1,
                // How a subagent gets its task.
                "agent_message" => parts
                    .iter()
                    .for_each(|part| conversation.hear(text(&part["encrypted_content"]))),
                _ if item["role"] == "user" => {
                    conversation.hear(text(&item["content"]));
                    parts.iter().for_each(|part| conversation.hear(text(&part["text"])));
                }
                _ => {}
            }
        }
        conversation
    }

    fn plan_headers(&self, plan: Plan) -> Vec<(String, String)> {
        let describe = |(name, window, minutes): (&str, Window, u64)| {
            [
                ("used-percent", window.used_percent.into()),
                ("window-minutes", minutes),
                ("reset-at", window.resets_at),
            ]
            .map(|(field, value)| (format!("x-codex-{name}-{field}"), value.to_string()))
        };
        [("primary", plan.short, 5 * 60), ("secondary", plan.week, 7 * 24 * 60)]
            .into_iter()
            .flat_map(describe)
            .collect()
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
        json!({ "error": { "type": kind, "message": message } })
    }

    fn limit_error(&self, resets_at: u64) -> Value {
        json!({ "error": {
            "type": "usage_limit_reached", "message": "Usage limit reached", "plan_type": "pro", "resets_at": resets_at,
        } })
    }

    fn render(&self, answer: &Answer, conversation: &Conversation) -> Rendered {
        let (mut output, mut events) = (Vec::new(), Vec::new());
        let item_event = |stage: &str, index: usize, item: &Value| {
            Event::Other(
                json!({ "type": format!("response.output_item.{stage}"), "output_index": index, "item": item }),
            )
        };
        if !answer.pieces.is_empty() {
            let id = fresh_id("msg");
            let mut message =
                json!({ "type": "message", "id": id, "role": "assistant", "content": [] });
            events.push(item_event("added", 0, &message));
            events.extend(answer.pieces.iter().map(|piece| {
                Event::Text(json!({
                    "type": "response.output_text.delta", "item_id": id, "output_index": 0, "content_index": 0,
                    "delta": piece,
                }))
            }));
            message["content"] = json!([{ "type": "output_text", "text": answer.pieces.concat(), "annotations": [] }]);
            events.push(item_event("done", 0, &message));
            output.push(message);
        }
        if let Some(call) = &answer.call {
            let mut item = call_item(call, conversation);
            item["id"] = fresh_id("fc").into();
            item["call_id"] = fresh_id("call").into();
            item["status"] = "completed".into();
            events.extend(["added", "done"].map(|stage| item_event(stage, output.len(), &item)));
            output.push(item);
        }

        let mut response = json!({
            "id": fresh_id("resp"), "created_at": super::now(), "model": conversation.model,
            "status": "in_progress", "output": [],
        });
        let opening = json!({ "type": "response.created", "response": response });
        response["status"] = "completed".into();
        response["output"] = output.into();
        response["usage"] = json!({
            "input_tokens": FRESH_TOKENS + CACHED_TOKENS, "input_tokens_details": { "cached_tokens": CACHED_TOKENS },
            "output_tokens": OUTPUT_TOKENS, "output_tokens_details": { "reasoning_tokens": 0 },
            "total_tokens": FRESH_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
        });
        events.push(Event::Other(json!({ "type": "response.completed", "response": response })));
        Rendered { whole: response, opening, events }
    }
}

/// The tools under `holder`, with those of any namespace among them.
fn tool_names(holder: &Value) -> Vec<String> {
    let names = |tool: &Value| match tool["tools"].is_array() {
        true => tool_names(tool),
        false => vec![text(tool.get("name").unwrap_or(&tool["type"])).to_owned()],
    };
    items(&holder["tools"]).iter().flat_map(names).collect()
}

fn call_item(call: &Call, conversation: &Conversation) -> Value {
    let function = |name: &str, input: &Value| json!({ "type": "function_call", "name": name, "arguments": input.to_string() });
    match call {
        Call::Tool { name, input } => {
            let Some((namespace, name)) = name.rsplit_once('.') else {
                return function(name, input);
            };
            let mut item = function(name, input);
            item["namespace"] = namespace.into();
            item
        }
        Call::Shell { command, ask } => {
            let mut input = json!({ "cmd": command });
            if *ask {
                input["sandbox_permissions"] = "require_escalated".into();
                input["justification"] = "The script asks for this.".into();
            }
            if conversation.tools.iter().any(|tool| tool == "exec_command") {
                return function("exec_command", &input);
            }
            // Newer models are given only a JavaScript tool, and call the shell from there.
            let program = format!("text(await tools.exec_command({input}))");
            json!({ "type": "custom_tool_call", "name": "exec", "input": program })
        }
    }
}
