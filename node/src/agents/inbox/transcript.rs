//! Finding a message in an agent's own transcript, a file of JSON lines.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::courier::Heard;
use crate::agents::reading::squeezed;

/// A message comes first in its turn, so this much of what follows the mark is plenty.
const MOST_READ: u64 = 8 << 20;

/// The end of a transcript at one moment, so that the same words said earlier do not count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mark {
    path: String,
    length: u64,
}

pub(super) async fn mark(path: Option<String>) -> Option<Mark> {
    let path = path?;
    let length = tokio::fs::metadata(&path).await.map_or(0, |file| file.len());
    Some(Mark { path, length })
}

pub(super) async fn search(path: Option<String>, mark: Option<Mark>, text: String) -> Heard {
    let Some(path) = path else { return Heard::Unknown };
    let start = mark.filter(|mark| mark.path == path).map_or(0, |mark| mark.length);
    let found = tokio::task::spawn_blocking(move || {
        read_from(&path, start).map(|records| judge(&records, &squeezed(&text)))
    });
    found.await.ok().and_then(Result::ok).unwrap_or(Heard::Unknown)
}

fn read_from(path: &str, start: u64) -> io::Result<Vec<u8>> {
    // The agent names this file. Opening a pipe would never return, and a shorter one was rewritten.
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() < start {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let (mut file, mut records) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(MOST_READ).read_to_end(&mut records).map(|_| records)
}

fn judge(records: &[u8], wanted: &str) -> Heard {
    let mut is_whole = (records.len() as u64) < MOST_READ;
    for line in records.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        match serde_json::from_slice::<Value>(line) {
            Ok(record) if says(&record, wanted) => return Heard::Yes,
            Ok(_) => {}
            Err(_) => is_whole = false,
        }
    }
    if is_whole { Heard::No } else { Heard::Unknown }
}

/// Whether the record is a user's message of just these words.
fn says(record: &Value, wanted: &str) -> bool {
    let entries = [record, &record["message"], &record["payload"]];
    entries.iter().filter(|entry| entry["type"] == "user" || entry["role"] == "user").any(|entry| {
        let content = &entry["content"];
        let blocks = content.as_array().into_iter().flatten().map(|block| &block["text"]);
        let mut texts = blocks.chain([content]).filter_map(Value::as_str).map(squeezed);
        // Claude Code puts a long paste inside a tag.
        texts.any(|text| text == wanted || text.contains(&format!(">{wanted}</pasted_content")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_what_the_user_said_after_the_mark_counts() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = || file.path().to_str().map(str::to_owned);
        let earlier = r#"{"type":"user","message":{"role":"user","content":"go on"}}"#;
        std::fs::write(&file, format!("{earlier}\n")).unwrap();
        let mark = mark(path()).await;
        for (later, heard) in [
            ("", Heard::No),
            (earlier, Heard::Yes),
            (r#"{"type":"last-prompt","lastPrompt":"go on"}"#, Heard::No),
            (r#"{"type":"user","content":[{"text":"go on and on"}]}"#, Heard::No),
            (r#"{"type":"user","content":[{"text":"go\non"}]}"#, Heard::Yes),
            (r#"{"payload":{"role":"user","content":[{"text":"go on"}]}}"#, Heard::Yes),
            (r#"{"message":{"role":"assistant","content":"go on"}}"#, Heard::No),
            (
                r#"{"type":"user","content":"<pasted_content id=1>go on</pasted_content>"}"#,
                Heard::Yes,
            ),
            (r#"{"type":"user","cont"#, Heard::Unknown),
        ] {
            std::fs::write(&file, format!("{earlier}\n{later}")).unwrap();
            assert_eq!(search(path(), mark.clone(), "go on".into()).await, heard, "{later}");
        }
        assert_eq!(search(None, mark, "go on".into()).await, Heard::Unknown);
    }
}
