//! `config.toml`. The coordinator's file sets the fleet's defaults, and a node's own file
//! overrides them on that machine.

mod catalogue;
mod edit;
mod edits;
mod live;
pub mod manifest;
mod notify;

use std::collections::BTreeMap;

pub use catalogue::Catalogue;
pub use edit::{get, set};
pub use edits::Edits;
pub use live::LiveConfig;
pub use manifest::{Credentials, Manifest, Pattern, Rule, RuleState};
pub use notify::{Escape, Notify, QuietHours, Webhook, WebhookKind};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// As written. [`LiveConfig::manifests`] checks each alone.
    pub agents: BTreeMap<String, serde_json::Value>,
    pub helpers: Helpers,
    pub notify: Notify,
    pub panes: Panes,
    pub tasks: Tasks,
    pub ui: Ui,
    pub verify: Verify,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Helpers {
    /// Helpers that one agent may have at a time, counting theirs and those on other machines.
    pub most: u16,
    /// Whether the agents that Muster launches get its MCP server.
    pub mcp: bool,
}

impl Default for Helpers {
    fn default() -> Self {
        Self { most: 8, mcp: true }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Panes {
    /// Lines kept for each pane.
    pub history: u32,
    /// `$SHELL` when empty.
    pub shell: String,
}

impl Default for Panes {
    fn default() -> Self {
        Self { history: 10_000, shell: String::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tasks {
    /// The agent for a task that names none.
    pub agent: String,
}

impl Default for Tasks {
    fn default() -> Self {
        Self { agent: "claude".to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ui {
    pub mouse: bool,
    /// The key that takes the keyboard back from a pane.
    pub prefix: KeyName,
    pub predict: Predict,
    /// Show news as a desktop notification.
    pub desktop: bool,
    /// Ring the terminal's bell for news.
    pub bell: bool,
    pub escape: Escape,
}

/// When typing is drawn before the pane has echoed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Predict {
    /// On slow links.
    #[default]
    Auto,
    Always,
    Never,
}

impl Default for Ui {
    fn default() -> Self {
        Self {
            mouse: true,
            prefix: KeyName("ctrl+b".to_owned()),
            predict: Predict::Auto,
            desktop: true,
            bell: true,
            escape: Escape::Off,
        }
    }
}

/// Text that parses as a [`crate::screen::Key`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct KeyName(String);

impl KeyName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for KeyName {
    type Error = <crate::screen::Key as std::str::FromStr>::Err;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse::<crate::screen::Key>().map(|_| Self(name))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Verify {
    /// Checks that one node runs at a time.
    pub slots: std::num::NonZeroU16,
    /// Seconds until a check is stopped and fails.
    pub timeout: std::num::NonZeroU32,
}

impl Default for Verify {
    fn default() -> Self {
        const SLOTS: std::num::NonZeroU16 = std::num::NonZeroU16::new(2).unwrap();
        const TIMEOUT: std::num::NonZeroU32 = std::num::NonZeroU32::new(1800).unwrap();
        Self { slots: SLOTS, timeout: TIMEOUT }
    }
}
