//! Gemini CLI's chat file.

use std::{collections::VecDeque, path::PathBuf};

use muster_shared::state::{Tokens, Usage};
use serde::Deserialize;

use super::{Reading, Source, context_percent, tail::Tail};

/// A message is written again whenever it grows, and counts once if it is among the last so many.
const REMEMBERED: usize = 256;
/// The file does not say. This is the size that Gemini CLI takes its Gemini models to have.
const CONTEXT_WINDOW: u64 = 1 << 20;

pub struct Chat {
    tail: Tail,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    usage: Option<Usage>,
    counted: VecDeque<String>,
}

#[derive(Deserialize)]
struct Message {
    id: String,
    tokens: Counts,
    #[serde(default)]
    model: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    input: u64,
    output: u64,
    thoughts: u64,
}

impl Chat {
    pub fn at(path: PathBuf) -> Self {
        Self { tail: Tail::new(path), tally: Tally::default() }
    }
}

impl Source for Chat {
    fn read(&mut self) -> Option<Reading> {
        self.tail.read(&mut self.tally, take).ok()?;
        Some(Reading { usage: self.tally.usage, ..Reading::default() })
    }
}

fn take(tally: &mut Tally, line: &[u8]) {
    let Ok(Message { id, tokens, model }) = serde_json::from_slice(line) else { return };
    if id.len() > 256 || tally.counted.contains(&id) {
        return;
    }
    tally.counted.truncate(REMEMBERED - 1);
    tally.counted.push_front(id);
    let usage = tally.usage.get_or_insert_default();
    let Tokens { input, output } = usage.tokens.get_or_insert_default();
    *input = input.saturating_add(tokens.input);
    *output = output.saturating_add(tokens.output).saturating_add(tokens.thoughts);
    usage.context_percent =
        context_percent(tokens.input, CONTEXT_WINDOW).filter(|_| model.starts_with("gemini-"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_counts_once_however_often_it_is_written() {
        let mut tally = Tally::default();
        for line in [
            r#"{"id":"a","type":"gemini","tokens":null}"#,
            r#"{"id":"a","tokens":{"input":2000,"output":50,"thoughts":5},"model":"gemini-3"}"#,
            r#"{"$set":{"lastUpdated":"now"}}"#,
            r#"{"id":"b","tokens":{"input":524288,"output":50},"model":"gemini-3"}"#,
            r#"{"id":"a","tokens":{"input":2000,"output":50},"toolCalls":[]}"#,
        ] {
            take(&mut tally, line.as_bytes());
        }
        let tokens = Some(Tokens { input: 526_288, output: 105 });
        assert_eq!(tally.usage, Some(Usage { cost: None, tokens, context_percent: Some(50) }));
    }
}
