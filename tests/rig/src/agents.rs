//! The real agents on a scratch host, talking to a scripted model on its loopback.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::host::write;
use crate::{Host, Model, find_program, tools_dir};

/// Claude Code remembers an approved key by its last 20 characters, so this one has exactly 20.
const API_KEY: &str = "made-up-key-for-test";
const CLAUDE_STATE: &str = ".claude.json";
const CODEX_CONFIG: &str = ".codex/config.toml";
const GEMINI_TRUST: &str = ".gemini/trustedFolders.json";

/// `claude`, `codex`, `gemini` and `opencode` are on the host's `PATH`, past their onboarding, and ask before running a command.
/// They trust no folder until told to.
pub struct Agents {
    home: PathBuf,
    model: Model,
}

impl Agents {
    pub(crate) fn install(host: &Host) -> Self {
        for (name, path) in programs().unwrap_or_else(|missing| panic!("this needs {missing}")) {
            host.link_program(name, path);
        }
        let model = Model::start(host.namespaces().door().clone());
        let url = model.url();

        let state = json!({
            "hasCompletedOnboarding": true,
            // Otherwise it offers to leave manual mode, in a dialog, whenever it first rests.
            "hasSeenAutoDefaultNudge": true,
            "customApiKeyResponses": { "approved": [API_KEY], "rejected": [] },
        });
        host.write(CLAUDE_STATE, state.to_string());
        host.write(
            ".claude/settings.json",
            json!({ "permissions": { "defaultMode": "manual" } }).to_string(),
        );
        host.set_env("ANTHROPIC_BASE_URL", url);
        host.set_env("ANTHROPIC_API_KEY", API_KEY);
        host.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        host.set_env("CLAUDE_CODE_TMPDIR", &host.path(".claude/tmp").to_string_lossy());

        let config = format!(
            "check_for_update_on_startup = false\nmodel_provider = 'rig'\n\n[model_providers.rig]\n\
             name = 'rig'\nwire_api = 'responses'\nbase_url = '{url}/v1'\nenv_key = 'OPENAI_API_KEY'\n"
        );
        host.write(CODEX_CONFIG, config);
        host.set_env("OPENAI_API_KEY", API_KEY);

        let settings = json!({
            "model": { "name": "gemini-2.5-pro" },
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        });
        host.write(".gemini/settings.json", settings.to_string());
        host.write(GEMINI_TRUST, "{}");
        host.set_env("GOOGLE_GEMINI_BASE_URL", url);
        host.set_env("GEMINI_API_KEY", API_KEY);

        let endpoint = json!({ "baseURL": format!("{url}/v1"), "apiKey": API_KEY });
        let config = json!({
            "autoupdate": false,
            "permission": { "bash": "ask" },
            "model": "anthropic/claude-sonnet-4-5",
            "provider": { "anthropic": { "options": endpoint } },
        });
        host.write(".config/opencode/opencode.json", config.to_string());
        host.set_env("OPENCODE_DISABLE_MODELS_FETCH", "1");
        Self { home: host.home_dir(), model }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Records that the user has trusted `folder` in every agent. A repository's worktrees inherit that, except
    /// in Gemini CLI.
    pub fn trust(&self, folder: &Path) {
        let folder = folder.to_str().expect("scratch paths are UTF-8");
        self.edit(CLAUDE_STATE, |text| {
            let mut state: Value =
                serde_json::from_str(&text).expect("Claude Code's state is JSON");
            state["projects"][folder]["hasTrustDialogAccepted"] = true.into();
            state.to_string()
        });
        self.edit(CODEX_CONFIG, |text| {
            format!("{text}\n[projects.{}]\ntrust_level = 'trusted'\n", json!(folder))
        });
        self.edit(GEMINI_TRUST, |text| {
            let mut folders: Value = serde_json::from_str(&text).expect("a JSON object");
            folders[folder] = "TRUST_FOLDER".into();
            folders.to_string()
        });
    }

    fn edit(&self, file: &str, change: impl FnOnce(String) -> String) {
        let path = self.home.join(file);
        write(&path, change(fs::read_to_string(&path).expect("read an agent's settings")));
    }
}

impl Host {
    /// Makes Claude Code a subscriber in place of an API-key user, so that it reports plan limits.
    pub fn subscribe_claude(&self) {
        self.agents();
        self.set_env("ANTHROPIC_API_KEY", "");
        self.set_env("CLAUDE_CODE_OAUTH_TOKEN", API_KEY);
    }
}

/// The programs to put on a host's `PATH`, or what is missing.
pub(crate) fn programs() -> Result<[(&'static str, PathBuf); 5], String> {
    let installed = |name| {
        let path = tools_dir().join("agents/node_modules/.bin").join(name);
        path.canonicalize()
            .map(|path| (name, path))
            .map_err(|_| format!("{name}, which tests/run installs"))
    };
    Ok([
        installed("claude")?,
        installed("codex")?,
        installed("gemini")?,
        installed("opencode")?,
        ("node", find_program("node").ok_or("node")?),
    ])
}
