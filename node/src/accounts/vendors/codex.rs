//! Codex's home.

use std::path::{Path, PathBuf};

use muster_shared::{Result, home::read_if_present};
use toml_edit::{DocumentMut, InlineTable};

use super::{Additions, Vendor, own_folder, user_home};
use crate::accounts::sharing;

const SHARED: [&str; 9] = [
    "config.toml",
    "hooks.json",
    "AGENTS.md",
    "AGENTS.override.md",
    "agents",
    "plugins",
    "prompts",
    "rules",
    "skills",
];
const API_KEY: &str = "OPENAI_API_KEY";

pub struct Codex;

impl Vendor for Codex {
    fn home_variable(&self) -> &'static str {
        "CODEX_HOME"
    }

    fn folder(&self, root: Option<&Path>) -> PathBuf {
        root.map_or_else(|| user_home().join(".codex"), Into::into)
    }

    fn credential_variables(&self) -> &'static [&'static str] {
        &["CODEX_ACCESS_TOKEN", "CODEX_API_KEY", API_KEY]
    }

    fn login(&self) -> &'static [&'static str] {
        &["login", "--device-auth"]
    }

    fn furnish(&self, root: &Path) -> Result<()> {
        sharing::link(&own_folder(self), root, SHARED)
    }

    fn use_token(&self, root: &Path, token: &str) -> Result<Additions> {
        let config = read_if_present(&root.join("config.toml"))?.unwrap_or_default();
        // Codex itself says what is wrong with a config that does not parse.
        Ok(with_token(&config.parse().unwrap_or_default(), token))
    }

    fn sign_in_file(&self) -> &'static str {
        "auth.json"
    }

    fn names_itself_in_transcripts(&self) -> bool {
        true
    }
}

fn with_token(config: &DocumentMut, token: &str) -> Additions {
    let text = |key: &str| config.get(key)?.as_str();
    let variable = text("model_provider").and_then(|provider| {
        config.get("model_providers")?.get(provider)?.get("env_key")?.as_str()
    });
    if let Some(variable) = variable {
        return Additions::variable(variable, token);
    }
    if !token.starts_with("sk-") {
        return Additions::variable("CODEX_ACCESS_TOKEN", token);
    }
    // Its built-in provider takes a key only from a file in the home, where it would stay.
    let url = text("openai_base_url").unwrap_or("https://api.openai.com/v1");
    let provider = [("name", "OpenAI"), ("base_url", url), ("env_key", API_KEY)];
    let provider = format!("model_providers.muster={}", InlineTable::from_iter(provider));
    let arguments = ["-c", &provider, "-c", "model_provider=\"muster\""].map(str::to_owned).into();
    Additions { arguments, ..Additions::variable(API_KEY, token) }
}
