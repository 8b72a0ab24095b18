//! Codex's rollout file.

use std::{path::PathBuf, time::UNIX_EPOCH};

use memchr::memmem;
use muster_shared::{
    Timestamp,
    state::{Tokens, Usage},
};
use serde_json::Value;

use super::{Reading, Source, context_percent, from_seconds, percent, tail::Tail};
use crate::accounts::sign_in;

pub struct Rollout {
    tail: Tail,
    reading: Reading,
}

impl Rollout {
    pub fn at(path: PathBuf) -> Self {
        Self { tail: Tail::new(path), reading: Reading::default() }
    }
}

impl Source for Rollout {
    fn read(&mut self) -> Option<Reading> {
        self.tail.read(&mut self.reading, take).ok()?;
        Some(Reading { transcript: self.tail.path.clone(), ..self.reading.clone() })
    }
}

fn take(reading: &mut Reading, line: &[u8]) {
    let mentions = |kind: &str| memmem::find(line, kind.as_bytes()).is_some();
    if !mentions("token_count") && !mentions("session_meta") {
        return;
    }
    let Ok(record) = serde_json::from_slice::<Value>(line) else { return };
    let payload = &record["payload"];
    if record["type"] == "session_meta" {
        // The account is a workspace, whose members each have their own limits.
        let ids = payload["creator_user_id"].as_str().zip(payload["creator_account_id"].as_str());
        reading.identity = ids.map(|(user, account)| sign_in(&[user, account], None));
    } else if payload["type"] == "token_count" {
        let before = (reading.usage, reading.windows.clone());
        reading.usage = usage(&payload["info"]).or(reading.usage);
        let windows: Vec<_> = windows(&payload["rate_limits"]).collect();
        // It repeats its last count, as when a turn is interrupted.
        if !windows.is_empty() {
            reading.windows = windows.into_iter().collect();
            if before != (reading.usage, reading.windows.clone()) {
                reading.at = written(&record);
            }
        }
    }
}

fn written(record: &Value) -> Option<Timestamp> {
    let time = humantime::parse_rfc3339(record["timestamp"].as_str()?).ok()?;
    Some(Timestamp(time.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64))
}

fn usage(info: &Value) -> Option<Usage> {
    let total = &info["total_token_usage"];
    let (input, output) = (total["input_tokens"].as_u64()?, total["output_tokens"].as_u64()?);
    let last = info["last_token_usage"]["total_tokens"].as_u64();
    let context = last.zip(info["model_context_window"].as_u64());
    Some(Usage {
        cost: None,
        tokens: Some(Tokens { input, output }),
        context_percent: context.and_then(|(tokens, window)| context_percent(tokens, window)),
    })
}

fn windows(limits: &Value) -> impl Iterator<Item = (String, (u8, Option<Timestamp>))> {
    // Some models have limits of their own.
    let model = limits["limit_id"].as_str().filter(|id| *id != "codex");
    ["primary", "secondary"].into_iter().filter_map(move |rank| {
        let window = &limits[rank];
        let mut name = match window["window_minutes"].as_u64() {
            Some(minutes) if minutes % 1440 == 0 => format!("{}d", minutes / 1440),
            Some(minutes) if minutes % 60 == 0 => format!("{}h", minutes / 60),
            Some(minutes) => format!("{minutes}m"),
            None => rank.to_owned(),
        };
        name.extend(model.map(|model| format!(" {model}")));
        Some((
            name,
            (percent(window["used_percent"].as_f64()?), from_seconds(&window["resets_at"])),
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn count(second: u8, input: u64) -> Value {
        json!({ "timestamp": format!("1970-01-01T00:00:0{second}.500Z"), "type": "event_msg",
            "payload": { "type": "token_count",
                "info": { "total_token_usage": { "input_tokens": input, "output_tokens": 50 },
                    "last_token_usage": { "total_tokens": 250 }, "model_context_window": 1000 },
                "rate_limits": { "limit_id": "codex", "secondary": null,
                    "primary": { "used_percent": 42.0, "window_minutes": 300, "resets_at": 9 } } } })
    }

    fn read(records: &[Value]) -> Reading {
        let mut reading = Reading::default();
        records.iter().for_each(|record| take(&mut reading, record.to_string().as_bytes()));
        reading
    }

    #[test]
    fn the_last_count_stands_and_a_repeat_does_not_make_it_younger() {
        let unknown = json!({ "type": "token_count_v2", "payload": 3 });
        let reading = read(&[count(1, 2000), count(2, 4000), unknown, count(3, 4000)]);
        let tokens = Some(Tokens { input: 4000, output: 50 });
        assert_eq!(reading.usage, Some(Usage { cost: None, tokens, context_percent: Some(25) }));
        assert_eq!(reading.windows, [("5h".into(), (42, Some(Timestamp(9000))))].into());
        assert_eq!(reading.at, Some(Timestamp(2500)));
    }

    #[test]
    fn two_members_of_a_workspace_are_two_accounts() {
        let identity = |user: Option<&str>| {
            let payload = json!({ "creator_user_id": user, "creator_account_id": "team" });
            read(&[json!({ "type": "session_meta", "payload": payload })]).identity
        };
        assert_eq!(identity(Some("ann")), identity(Some("ann")));
        assert_ne!(identity(Some("ann")), identity(Some("bo")));
        assert_eq!(identity(None), None);
    }
}
