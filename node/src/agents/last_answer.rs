//! What an agent said last, in full, from the end of its own transcript.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    time::Duration,
};

use muster_shared::{
    Context, Result,
    methods::AgentLastAnswer,
    state::{AgentState, Conversation},
    text,
};
use serde_json::Value;

use super::{adapters::opencode, wiring};
use crate::Call;

/// An answer that does not lie within this much of the transcript's end is not found.
const TAIL: u64 = 2 << 20;
/// An agent shows that it has finished a moment before it writes its transcript.
const PAUSES_MS: [u64; 5] = [50, 100, 200, 400, 800];

/// What one record of a transcript is.
enum Record {
    Answer(String),
    /// A message or a tool call, so any answer before it is an old one.
    Unanswered,
}

pub(super) async fn read(call: Call, _: AgentLastAnswer) -> Result<Option<String>> {
    let id = call.pane()?.id().clone();
    let mut pauses = PAUSES_MS.into_iter();
    loop {
        let agent = call.node.base.state.read(|state| state.panes.get(&id)?.agent.clone());
        let Some(agent) = agent else { return Ok(None) };
        let found = match agent.conversation {
            Some(Conversation { path: Some(path), .. }) => {
                let search = move || tail(&path).map(|tail| last_answer(&agent.name, &tail));
                let found = tokio::task::spawn_blocking(search).await;
                found.attempting("read the transcript")?.attempting("read the transcript")?
            }
            Some(conversation) if agent.name == "opencode" => {
                let folder = wiring::folder(&call.node.base.home, &id);
                opencode::last_answer(&folder, &conversation.id).await?
            }
            Some(_) => None,
            None => return Ok(None),
        };
        let has_finished = matches!(agent.state, AgentState::Done | AgentState::Idle);
        match pauses.next().filter(|_| found.is_none() && has_finished && agent.turn > 0) {
            Some(pause) => tokio::time::sleep(Duration::from_millis(pause)).await,
            None => return Ok(found),
        }
    }
}

/// The agent names the file, and a pipe would block for ever.
fn tail(path: &str) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(found) = std::fs::metadata(path).ok().filter(|found| found.is_file()) {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(found.len().saturating_sub(TAIL)))?;
        file.take(TAIL).read_to_end(&mut bytes)?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn last_answer(agent: &str, transcript: &str) -> Option<String> {
    let interpret = match agent {
        "claude" => claude,
        "codex" => codex,
        "gemini" => gemini,
        _ => return None,
    };
    let mut records = transcript.lines().rev().filter_map(|line| serde_json::from_str(line).ok());
    match records.find_map(|record| interpret(&record))? {
        Record::Answer(answer) => Some(text::printable(&answer)),
        Record::Unanswered => None,
    }
}

fn said(content: &Value) -> Record {
    let blocks =
        content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    let text = content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n");
    if text.trim().is_empty() { Record::Unanswered } else { Record::Answer(text) }
}

fn claude(record: &Value) -> Option<Record> {
    match record["type"].as_str()? {
        "assistant" if record["isApiErrorMessage"] != true => {
            Some(said(&record["message"]["content"]))
        }
        "assistant" | "user" => Some(Record::Unanswered),
        _ => None,
    }
}

fn codex(record: &Value) -> Option<Record> {
    match record["payload"]["type"].as_str()? {
        "task_complete" => Some(said(&record["payload"]["last_agent_message"])),
        "task_started" | "turn_aborted" | "message" => Some(Record::Unanswered),
        _ => None,
    }
}

fn gemini(record: &Value) -> Option<Record> {
    match record["type"].as_str()? {
        "gemini" if record["toolCalls"][0].is_null() => Some(said(&record["content"])),
        "gemini" | "user" => Some(Record::Unanswered),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_counts_only_until_the_next_message() {
        let cases = [
            (
                "claude",
                r#"{"type":"assistant","message":{"content":[{"type":"text","text":"a\nb\u001b"}]}}"#,
                r#"{"type":"user","message":{"content":"more"}}"#,
            ),
            (
                "codex",
                r#"{"type":"event_msg","payload":{"type":"task_complete","last_agent_message":"a\nb"}}"#,
                r#"{"type":"event_msg","payload":{"type":"task_started"}}"#,
            ),
            (
                "gemini",
                r#"{"type":"gemini","content":"a\nb"}"#,
                r#"{"type":"user","content":"more"}"#,
            ),
        ];
        for (agent, answer, message) in cases {
            let noise = "{\"type\":\"newer\"}\n[1]\n{\"cut";
            let answered = format!("half\"}}\n{message}\n{answer}\n{noise}");
            assert_eq!(last_answer(agent, &answered).as_deref(), Some("a\nb"), "{agent}");
            assert_eq!(
                last_answer(agent, &format!("{answer}\n{message}\n{noise}")),
                None,
                "{agent}"
            );
        }
    }
}
