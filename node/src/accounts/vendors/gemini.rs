//! Gemini CLI's home.

use std::path::{Path, PathBuf};

use muster_shared::{Result, home::read_json, state::SignIn};
use serde_json::Value;

use super::{Additions, Vendor, own_folder, sign_in, user_home};
use crate::accounts::sharing;

const SHARED: [&str; 11] = [
    "settings.json",
    "keybindings.json",
    "trustedFolders.json",
    "trusted_hooks.json",
    "GEMINI.md",
    "agents",
    "commands",
    "extensions",
    "hooks",
    "policies",
    "skills",
];

pub struct Gemini;

impl Vendor for Gemini {
    fn home_variable(&self) -> &'static str {
        "GEMINI_CLI_HOME"
    }

    fn folder(&self, root: Option<&Path>) -> PathBuf {
        root.map_or_else(user_home, Into::into).join(".gemini")
    }

    fn credential_variables(&self) -> &'static [&'static str] {
        &["GEMINI_API_KEY", "GOOGLE_API_KEY"]
    }

    /// It has no command for this, and asks when it starts.
    fn login(&self) -> &'static [&'static str] {
        &["--skip-trust"]
    }

    fn furnish(&self, root: &Path) -> Result<()> {
        sharing::link(&own_folder(self), &self.folder(Some(root)), SHARED)
    }

    fn use_token(&self, _root: &Path, token: &str) -> Result<Additions> {
        Ok(Additions::variable("GEMINI_API_KEY", token))
    }

    fn sign_in_file(&self) -> &'static str {
        "oauth_creds.json"
    }

    fn identity(&self, root: Option<&Path>) -> Option<SignIn> {
        let accounts: Value = read_json(&self.folder(root).join("google_accounts.json")).ok()??;
        let email = accounts["active"].as_str()?;
        Some(sign_in(&[email], Some(email)))
    }
}
