//! One HTTP exchange with an agent.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response};

use super::anthropic::Anthropic;
use super::dialect::{Dialect, Event, FRESH_TOKENS, Plan, Window};
use super::gemini::Gemini;
use super::openai::OpenAi;
use super::stage::{Decision, Stage};
use super::{Api, now};

const TEXT_PACE: Duration = Duration::from_millis(50);

pub(super) fn serve(mut request: Request, stage: &Stage) -> io::Result<()> {
    let path = request.url().split('?').next().unwrap_or_default().to_owned();
    let gemini = Gemini::at(&path);
    let (api, dialect): (Api, &dyn Dialect) = match (path.as_str(), &gemini) {
        ("/v1/messages", _) => (Api::Anthropic, &Anthropic),
        ("/v1/responses", _) => (Api::OpenAi, &OpenAi),
        (_, Some(gemini)) => (Api::Gemini, gemini),
        _ if path.ends_with("/count_tokens") || path.ends_with(":countTokens") => {
            let count = json!({ "input_tokens": FRESH_TOKENS, "totalTokens": FRESH_TOKENS });
            return reply(request, 200, &[], &count);
        }
        _ => {
            let error = json!({ "error": { "message": "No such API in the scripted model" } });
            return reply(request, 404, &[], &error);
        }
    };
    let body: Value = match serde_json::from_reader(io::BufReader::new(request.as_reader())) {
        Ok(body) => body,
        Err(error) => return reply(request, 400, &[], &dialect.error(400, &error.to_string())),
    };
    let conversation = dialect.read(&body);
    let streamed = gemini.as_ref().map_or(body["stream"] == true, |gemini| gemini.streams);

    let (answer, steps) = match stage.decide(api, &conversation, body, credential(&request), now())
    {
        Decision::Answer { answer, steps } => (answer, steps),
        // No plan headers: with them, Claude Code takes any error for a usage limit.
        Decision::Error { status, message } => {
            return reply(request, status, &[], &dialect.error(status, &message));
        }
        Decision::Limited { resets_at } => {
            let spent =
                Plan { short: Window { used_percent: 100, resets_at }, ..*stage.plan.lock() };
            return reply(
                request,
                429,
                &dialect.plan_headers(spent),
                &dialect.limit_error(resets_at),
            );
        }
    };
    let (rendered, headers) =
        (dialect.render(&answer, &conversation), dialect.plan_headers(*stage.plan.lock()));
    if !streamed {
        stage.pause(&steps);
        return reply(request, 200, &headers, &rendered.whole);
    }

    let mut stream = EventStream::open(request, &headers)?;
    if !rendered.opening.is_null() {
        stream.send(&rendered.opening)?;
    }
    stage.pause(&steps);
    for event in &rendered.events {
        let (Event::Text(value) | Event::Other(value)) = event;
        stream.send(value)?;
        if matches!(event, Event::Text(_)) && answer.pieces.len() > 1 {
            std::thread::sleep(TEXT_PACE);
        }
    }
    stream.chunk("")
}

fn credential(request: &Request) -> String {
    let carries = |header: &&Header| {
        ["authorization", "x-api-key", "x-goog-api-key"].iter().any(|name| header.field.equiv(name))
    };
    let values = request.headers().iter().filter(carries).map(|header| header.value.as_str());
    values.map(|value| value.trim_start_matches("Bearer ")).collect::<Vec<_>>().join(" ")
}

fn reply(
    request: Request,
    status: u16,
    headers: &[(String, String)],
    body: &Value,
) -> io::Result<()> {
    let mut response = Response::from_data(body.to_string()).with_status_code(status);
    let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in headers.chain([("content-type", "application/json")]) {
        response.add_header(Header::from_bytes(name, value).expect("an ASCII header"));
    }
    request.respond(response)
}

/// Server-sent events, framed here because tiny_http holds a streamed body back until its buffer fills.
struct EventStream(Box<dyn Write + Send>);

impl EventStream {
    fn open(request: Request, headers: &[(String, String)]) -> io::Result<Self> {
        let mut out = request.into_writer();
        out.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")?;
        headers.iter().try_for_each(|(name, value)| write!(out, "{name}: {value}\r\n"))?;
        out.write_all(b"transfer-encoding: chunked\r\nconnection: close\r\n\r\n")?;
        out.flush()?;
        Ok(Self(out))
    }

    fn send(&mut self, event: &Value) -> io::Result<()> {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
        self.chunk(&format!("{}data: {event}\n\n", name.unwrap_or_default()))
    }

    /// An empty chunk ends the response.
    fn chunk(&mut self, data: &str) -> io::Result<()> {
        write!(self.0, "{:x}\r\n{data}\r\n", data.len())?;
        self.0.flush()
    }
}
