//! Claude Code tells its status line command, which for each launch is Muster's.

use std::path::{Path, PathBuf};

use muster_shared::{home::read_json, methods::STATUS_LINE_VARIABLE, state::Usage};
use serde_json::Value;

use super::{Reading, from_seconds, micro_dollars, percent};

/// Names the command that Muster's replaces, from the settings that Claude Code would take it from.
pub(crate) async fn status_line_environment(
    home: PathBuf,
    cwd: &Path,
    command: &[String],
) -> (String, String) {
    let mut files = vec![home.join("settings.json")];
    // The user may have shut the project's settings out.
    if !command.iter().any(|word| word.starts_with("--setting-sources")) {
        files.extend([".claude/settings.json", ".claude/settings.local.json"].map(|f| cwd.join(f)));
    }
    let own = tokio::task::spawn_blocking(move || {
        files.iter().rev().filter(|file| file.is_file()).find_map(|file| {
            let settings: Value = read_json(file).ok()??;
            Some(settings["statusLine"]["command"].as_str()?.to_owned())
        })
    });
    let own = own.await.ok().flatten().filter(|command| !command.contains('\0'));
    (STATUS_LINE_VARIABLE.to_owned(), own.unwrap_or_default())
}

pub(super) fn read(payload: &str) -> Option<Reading> {
    let status: Value = serde_json::from_str(payload).ok()?;
    // Its token counts are those of the last request, not of the conversation.
    let usage = status["cost"]["total_cost_usd"].as_f64().map(|dollars| Usage {
        cost: Some(micro_dollars(dollars)),
        tokens: None,
        context_percent: status["context_window"]["used_percentage"].as_f64().map(percent),
    });
    let windows = status["rate_limits"].as_object().into_iter().flatten();
    let windows = windows.filter_map(|(key, window)| {
        let name = key.replace("five_hour", "5h").replace("seven_day", "7d").replace('_', " ");
        let used = percent(window["used_percentage"].as_f64()?);
        Some((name, (used, from_seconds(&window["resets_at"]))))
    });
    let transcript = status["transcript_path"].as_str().unwrap_or_default().into();
    Some(Reading { usage, windows: windows.collect(), transcript, ..Reading::default() })
}

#[cfg(test)]
mod tests {
    use muster_shared::Timestamp;

    use super::*;

    #[test]
    fn what_is_understood_is_taken_and_the_rest_skipped() {
        let payload = r#"{"cost":{"total_cost_usd":0.01192},"context_window":{"used_percentage":null},
            "rate_limits":{"five_hour":{"used_percentage":56.99,"resets_at":7},"new":"?",
            "seven_day_opus":{"used_percentage":400}}}"#;
        let reading = read(payload).unwrap();
        assert_eq!(reading.usage, Some(Usage { cost: Some(11_920), ..Usage::default() }));
        let windows = [("5h".into(), (57, Some(Timestamp(7000)))), ("7d opus".into(), (100, None))];
        assert_eq!(reading.windows, windows.into());
        assert_eq!(read("[1]"), Some(Reading::default()));
        assert_eq!(read("{"), None);
    }
}
