//! The arguments, environment and files that tie one launch to Muster.

use std::path::{Path, PathBuf};

use muster_shared::{Context, Home, PaneId, Result};

use super::adapters::{self, Site};

pub(super) fn folder(home: &Home, pane: &PaneId) -> PathBuf {
    home.run("agents").join(pane.as_str())
}

/// Adds the adapter's arguments to `command`, writes its files, and returns its environment.
pub(super) async fn apply(
    agent: &str,
    command: &mut Vec<String>,
    cwd: &Path,
    folder: &Path,
) -> Result<Vec<(String, String)>> {
    // A command that hides the program, in a script say, has arguments we know nothing about.
    let program = command.iter().position(|word| Path::new(word).ends_with(agent));
    let Some((adapter, program)) = adapters::find(agent).zip(program) else {
        return Ok(Vec::new());
    };
    let muster = folder.ancestors().nth(2).unwrap_or(folder).join("bin/muster");
    let hook = &shell_words::join([&*muster.to_string_lossy(), "hook"]);
    let site =
        Site { program: &command[..=program], arguments: &command[program + 1..], cwd, hook };
    let prepared = adapter.prepare(&site).await?;
    for (name, contents) in prepared.files {
        // The folders above it are private.
        tokio::fs::create_dir_all(folder).await.attempting("make the agent's folder")?;
        tokio::fs::write(folder.join(name), contents)
            .await
            .attempting("write the agent's files")?;
    }
    command.splice(program + 1..program + 1, prepared.arguments);
    Ok(prepared.environment)
}

pub(super) async fn remove(folder: &Path) {
    // Most launches have no files.
    let _ = tokio::fs::remove_dir_all(folder).await;
}
