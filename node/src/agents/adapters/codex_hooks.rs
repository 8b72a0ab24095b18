//! Hooks for one launch of Codex. It runs a hook only if given that hook's hash, and only Codex
//! knows how it computes them, so it is asked.

use std::{process::Stdio, time::Duration};

use muster_shared::{Code, Context, Failure, Result};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::Command,
    time::timeout,
};

use super::Site;
use crate::paths;

const EVENTS: [&str; 8] = [
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "Interrupt",
    "SubagentStart",
    "SubagentStop",
];
const PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_OUTPUT: u64 = 1 << 20;

pub(super) async fn arguments(site: &Site<'_>) -> Result<Vec<String>> {
    // A JSON string is also a TOML string.
    let hook = format!(r#"[{{hooks=[{{type="command",command={}}}]}}]"#, json!(site.hook));
    let setting = |text: String| ["-c".to_owned(), text];
    let mut arguments: Vec<_> =
        EVENTS.iter().flat_map(|event| setting(format!("hooks.{event}={hook}"))).collect();
    let listed = timeout(PATIENCE, list(site, &arguments)).await.attempting("list its hooks")??;

    let hooks = listed["result"]["data"][0]["hooks"].as_array().into_iter().flatten();
    let trusted: Vec<_> = hooks
        .filter(|hook| hook["source"] == "sessionFlags" && hook["command"] == site.hook)
        .filter(|hook| hook["key"].is_string() && hook["currentHash"].is_string())
        .map(|hook| format!("{}={{trusted_hash={}}}", hook["key"], hook["currentHash"]))
        .collect();
    if trusted.is_empty() {
        return Err(unlisted());
    }
    arguments.extend(setting(format!("hooks.state={{{}}}", trusted.join(","))));
    Ok(arguments)
}

/// Codex's reply to `hooks/list`.
async fn list(site: &Site<'_>, arguments: &[String]) -> Result<Value> {
    let mut server = Command::new(&site.program[0])
        .args(&site.program[1..])
        .args(arguments)
        .arg("app-server")
        .env("PATH", paths::search_path())
        .current_dir(site.cwd)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .attempting("run Codex")?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).ok_or_else(unlisted)?;
    let client = json!({ "name": "muster", "version": muster_shared::VERSION });
    let requests = [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": client } }),
        json!({ "method": "initialized" }),
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [site.cwd.to_string_lossy()] } }),
    ];
    let requests = requests.map(|request| format!("{request}\n")).concat();
    input.write_all(requests.as_bytes()).await.attempting("write to Codex")?;
    let mut lines = BufReader::new(output.take(LONGEST_OUTPUT)).lines();
    while let Some(line) = lines.next_line().await.attempting("read from Codex")? {
        let reply: Value = serde_json::from_str(&line).unwrap_or_default();
        if reply["id"] == 2 {
            // It leaves at the end of its input, and so lets go of its databases.
            drop(input);
            server.wait().await.attempting("wait for Codex")?;
            return Ok(reply);
        }
    }
    Err(unlisted())
}

fn unlisted() -> Failure {
    Failure::new(Code::Failed, "Codex did not list its hooks")
}
