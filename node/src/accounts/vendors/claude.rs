//! Claude Code's home.

use std::path::{Path, PathBuf};

use muster_shared::{
    Result,
    home::{read_json, write_json},
    state::SignIn,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Additions, Vendor, own_folder, own_root, sign_in, user_home};
use crate::accounts::sharing;

const SHARED: [&str; 11] = [
    "settings.json",
    "keybindings.json",
    "CLAUDE.md",
    "agents",
    "commands",
    "hooks",
    "output-styles",
    "plugins",
    "rules",
    "skills",
    "themes",
];
/// Its state file mixes the sign-in with preferences, so those are copied by name.
const PREFERENCES: [&str; 7] = [
    "bypassPermissionsModeAccepted",
    "editorMode",
    "hasSeenAutoDefaultNudge",
    "lastOnboardingVersion",
    "lastReleaseNotesSeen",
    "mcpServers",
    "theme",
];
const PROJECT_PREFERENCES: [&str; 6] = [
    "allowedTools",
    "disabledMcpjsonServers",
    "enabledMcpjsonServers",
    "hasClaudeMdExternalIncludesApproved",
    "hasTrustDialogAccepted",
    "mcpServers",
];
/// It asks before using an API key, unless the key's last 20 characters are listed here.
const KEY_APPROVALS: &str = "customApiKeyResponses";

type State = Map<String, Value>;

pub struct Claude;

impl Vendor for Claude {
    fn home_variable(&self) -> &'static str {
        "CLAUDE_CONFIG_DIR"
    }

    fn folder(&self, root: Option<&Path>) -> PathBuf {
        root.map_or_else(|| user_home().join(".claude"), Into::into)
    }

    fn credential_variables(&self) -> &'static [&'static str] {
        &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]
    }

    fn login(&self) -> &'static [&'static str] {
        &["auth", "login"]
    }

    fn furnish(&self, root: &Path) -> Result<()> {
        sharing::link(&own_folder(self), root, SHARED)?;
        let own = read_json(&state_file(own_root(self).as_deref())).ok().flatten();
        edit_state(root, |state| inherit(state, &own.unwrap_or_default()))
    }

    fn use_token(&self, root: &Path, token: &str) -> Result<Additions> {
        if !token.starts_with("sk-ant-api") {
            return Ok(Additions::variable("CLAUDE_CODE_OAUTH_TOKEN", token));
        }
        let ending = token.get(token.len().saturating_sub(20)..);
        let approvals = json!({ "approved": [ending], "rejected": [] });
        edit_state(root, |state| _ = state.insert(KEY_APPROVALS.into(), approvals))?;
        Ok(Additions::variable("ANTHROPIC_API_KEY", token))
    }

    fn forget_token(&self, root: &Path) -> Result<()> {
        edit_state(root, |state| _ = state.remove(KEY_APPROVALS))
    }

    fn sign_in_file(&self) -> &'static str {
        ".credentials.json"
    }

    fn identity(&self, root: Option<&Path>) -> Option<SignIn> {
        #[derive(Deserialize)]
        struct Recorded {
            #[serde(rename = "oauthAccount")]
            account: Value,
        }
        let Recorded { account } = read_json(&state_file(root)).ok()??;
        // One person has separate limits in each organisation.
        let ids = [account["accountUuid"].as_str()?, account["organizationUuid"].as_str()?];
        Some(sign_in(&ids, account["emailAddress"].as_str()))
    }
}

fn state_file(root: Option<&Path>) -> PathBuf {
    root.map_or_else(user_home, Into::into).join(".claude.json")
}

/// Running agents write this file too, so it is left alone unless something changes.
fn edit_state(root: &Path, change: impl FnOnce(&mut State)) -> Result<()> {
    let path = state_file(Some(root));
    let before: State = read_json(&path)?.unwrap_or_default();
    let mut state = before.clone();
    change(&mut state);
    if state == before { Ok(()) } else { write_json(&path, &state) }
}

/// Fills in what the account has not chosen for itself.
fn inherit(state: &mut State, own: &State) {
    // Onboarding ends in a sign-in, which has its own command.
    state.insert("hasCompletedOnboarding".into(), true.into());
    fill(state, own, &PREFERENCES);
    let own_projects = own.get("projects").and_then(Value::as_object).into_iter().flatten();
    let Value::Object(projects) = state.entry("projects").or_insert(json!({})) else { return };
    for (path, own) in own_projects {
        let project = projects.entry(path).or_insert(json!({}));
        if let Some((project, own)) = project.as_object_mut().zip(own.as_object()) {
            fill(project, own, &PROJECT_PREFERENCES);
        }
    }
}

fn fill(state: &mut State, own: &State, keys: &[&str]) {
    let is_unset = |value: &Value| [json!(false), json!([]), json!({})].contains(value);
    for (key, value) in keys.iter().filter_map(|key| own.get_key_value(*key)) {
        if state.get(key).is_none_or(is_unset) {
            state.insert(key.clone(), value.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_inherits_preferences_and_trust_but_nothing_of_the_sign_in() {
        let own = json!({
            "theme": "light",
            "editorMode": "vim",
            "primaryApiKey": "secret",
            "oauthAccount": { "accountUuid": "a" },
            "projects": { "/api": { "hasTrustDialogAccepted": true, "lastCost": 3 }, "/odd": 1 },
        });
        let mut state =
            json!({ "theme": "dark", "projects": { "/api": { "hasTrustDialogAccepted": false } } });
        inherit(state.as_object_mut().unwrap(), own.as_object().unwrap());
        let expected = json!({
            "hasCompletedOnboarding": true,
            "theme": "dark",
            "editorMode": "vim",
            "projects": { "/api": { "hasTrustDialogAccepted": true }, "/odd": {} },
        });
        assert_eq!(state, expected);
    }
}
