//! Google's Gemini API, as Gemini CLI uses it.

use serde_json::{Value, json};

use super::dialect::*;
use super::script::{Answer, Call};

/// The request's path, not its body, names the model and says whether to stream.
pub(super) struct Gemini<'a> {
    model: &'a str,
    pub streams: bool,
}

impl<'a> Gemini<'a> {
    pub fn at(path: &'a str) -> Option<Self> {
        let (model, method) = path.strip_prefix("/v1beta/models/")?.split_once(':')?;
        let streams = method == "streamGenerateContent";
        (streams || method == "generateContent").then_some(Self { model, streams })
    }
}

impl Dialect for Gemini<'_> {
    fn read(&self, request: &Value) -> Conversation {
        let functions =
            items(&request["tools"]).iter().flat_map(|tool| items(&tool["functionDeclarations"]));
        let mut conversation = Conversation {
            model: self.model.into(),
            tools: functions.map(|function| text(&function["name"]).into()).collect(),
            ..Conversation::default()
        };
        let said = items(&request["contents"]).iter().filter(|content| content["role"] == "user");
        for part in said.flat_map(|content| items(&content["parts"])) {
            match part.get("functionResponse") {
                Some(_) => conversation.tool_results += 1,
                None => conversation.hear(text(&part["text"])),
            }
        }
        conversation
    }

    fn plan_headers(&self, _plan: Plan) -> Vec<(String, String)> {
        Vec::new()
    }

    fn error(&self, status: u16, message: &str) -> Value {
        json!({ "error": { "code": status, "status": "UNKNOWN", "message": message } })
    }

    fn limit_error(&self, resets_at: u64) -> Value {
        let delay = format!("{}s", resets_at.saturating_sub(super::now()));
        let kind = |name| format!("type.googleapis.com/google.rpc.{name}");
        let mut body = self.error(429, "The quota is spent");
        body["error"]["status"] = "RESOURCE_EXHAUSTED".into();
        body["error"]["details"] = json!([
            { "@type": kind("ErrorInfo"), "domain": "cloudcode-pa.googleapis.com", "reason": "QUOTA_EXHAUSTED" },
            { "@type": kind("RetryInfo"), "retryDelay": delay },
        ]);
        body
    }

    fn render(&self, answer: &Answer, _conversation: &Conversation) -> Rendered {
        let response = |parts: Vec<Value>| json!({ "candidates": [{ "content": { "role": "model", "parts": parts } }] });
        let finished = |parts| {
            let mut last = response(parts);
            last["candidates"][0]["finishReason"] = "STOP".into();
            last["usageMetadata"] = json!({
                "promptTokenCount": FRESH_TOKENS + CACHED_TOKENS, "cachedContentTokenCount": CACHED_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": FRESH_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
            });
            last
        };
        let ending = match &answer.call {
            Some(Call::Shell { command, .. }) => json!({ "functionCall": {
                "name": "run_shell_command", "args": { "command": command, "description": "A scripted step" },
            } }),
            Some(Call::Tool { name, input }) => {
                json!({ "functionCall": { "name": name, "args": input } })
            }
            None => json!({ "text": "" }),
        };
        let pieces = answer.pieces.iter().map(|piece| json!({ "text": piece }));
        let mut events: Vec<_> =
            pieces.clone().map(|piece| Event::Text(response(vec![piece]))).collect();
        events.push(Event::Other(finished(vec![ending.clone()])));
        Rendered { whole: finished(pieces.chain([ending]).collect()), opening: Value::Null, events }
    }
}
