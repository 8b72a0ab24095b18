//! The config as it is on disk now.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::Value;

use super::{
    Catalogue, Config,
    catalogue::{self, Layer},
};
use crate::{Code, Context, Failure, Home, Result, home::read_if_present, text};

/// The sections that a coordinator hands to its nodes.
const FOR_NODES: &[&str] = &["agents", "helpers", "notify", "panes", "tasks", "verify"];

/// Reads the small file at each use, so that an edit applies to the very next command.
#[derive(Clone)]
pub struct LiveConfig {
    path: PathBuf,
    fleet: Arc<Mutex<Value>>,
    fleet_agents: Arc<Mutex<Layer>>,
}

impl LiveConfig {
    pub fn new(home: &Home) -> Self {
        Self { path: home.config_file(), fleet: Arc::default(), fleet_agents: Arc::default() }
    }

    /// Fails, naming the line, while the file is broken.
    pub fn get(&self) -> Result<Config> {
        self.over_fleet(self.written()?)
    }

    fn over_fleet(&self, written: Value) -> Result<Config> {
        let mut settings = self.fleet.lock().clone();
        overlay(&mut settings, written);
        serde_json::from_value(settings).map_err(|cause| {
            Failure::new(Code::NeedsUpgrade, format!("the fleet's settings do not fit: {cause}"))
                .hint("run `muster machine upgrade` for this machine")
        })
    }

    /// For work that must go on while the file is broken: then the fleet's settings apply.
    pub fn get_or_default(&self) -> Config {
        let config = self.get().inspect_err(|failure| tracing::warn!("{failure}"));
        config.or_else(|_| self.over_fleet(serde_json::json!({}))).unwrap_or_default()
    }

    /// Fails only while `config.toml` as a whole is broken.
    pub fn manifests(&self) -> Result<Catalogue> {
        let own = catalogue::written(&self.path)?;
        Ok(catalogue::assemble(self.fleet_agents.lock().clone(), own))
    }

    /// The built-in manifests and the fleet's, without this machine's files.
    pub fn inherited_manifests(&self) -> Catalogue {
        catalogue::assemble(self.fleet_agents.lock().clone(), Layer::new())
    }

    /// What the coordinator sends in `node.configure`.
    pub fn for_nodes(&self) -> Result<String> {
        let mut written = self.written()?;
        if let Some(sections) = written.as_object_mut() {
            sections.retain(|section, _| FOR_NODES.contains(&section.as_str()));
            let agents = serde_json::to_value(catalogue::written(&self.path)?);
            sections.insert("agents".to_owned(), agents.attempting("encode JSON")?);
        }
        if let Some(notify) = written.get_mut("notify").and_then(Value::as_object_mut) {
            notify.retain(|key, _| key == "silence");
        }
        Ok(written.to_string())
    }

    /// Puts what came in `node.configure` beneath this machine's own file.
    pub fn inherit(&self, settings: &str) -> Result<()> {
        let mut sections: serde_json::Map<_, _> =
            serde_json::from_str(settings).attempting("read the fleet's settings")?;
        let agents = sections.remove("agents").map(serde_json::from_value).transpose();
        *self.fleet_agents.lock() =
            agents.attempting("read the fleet's agents")?.unwrap_or_default();
        *self.fleet.lock() = sections.into();
        Ok(())
    }

    /// Only the keys that the file names.
    fn written(&self) -> Result<Value> {
        let text = read_if_present(&self.path)?.unwrap_or_default();
        parse::<Config>(&self.path, &text)?;
        parse(&self.path, &text)
    }
}

pub(super) fn overlay(below: &mut Value, above: Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                overlay(below.entry(key).or_insert(Value::Null), value);
            }
        }
        (below, above) => *below = above,
    }
}

pub(super) fn parse<T: serde::de::DeserializeOwned>(path: &Path, toml: &str) -> Result<T> {
    toml_edit::de::from_str(toml).map_err(|error| located(path, toml, &error))
}

pub(super) fn located(path: &Path, toml: &str, error: &toml_edit::de::Error) -> Failure {
    let before = error.span().and_then(|span| toml.get(..span.start)).unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    // A value in the wrong place is quoted, and a webhook's address is a secret.
    let words = error.message().split(' ').map(|w| if w.contains("://") { "…" } else { w });
    let cause = text::one_line(&words.collect::<Vec<_>>().join(" "), 300);
    // serde words it as "unknown field `a`, expected one of `b`, `c`".
    let mut quoted = cause.split('`').skip(1).step_by(2);
    let meant = quoted.next().filter(|_| cause.starts_with("unknown"));
    let hint = match meant.and_then(|typed| text::nearest(typed, quoted)) {
        Some(name) => format!("did you mean `{name}`?"),
        None => "correct that line".to_owned(),
    };
    Failure::new(Code::BadConfig, format!("{}, line {line}: {cause}", path.display())).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_file(contents: &str) -> (tempfile::TempDir, LiveConfig) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        std::fs::write(home.config_file(), contents).unwrap();
        (folder, LiveConfig::new(&home))
    }

    #[test]
    fn a_typo_is_named_with_its_line() {
        let (_folder, config) = with_file("\u{feff}# mine\r\n[verify]\r\ntimeuot = 5\r\n");
        let said = config.get().unwrap_err().to_string();
        assert!(said.contains("line 3") && said.contains("did you mean `timeout`?"), "{said}");
    }

    #[test]
    fn a_webhooks_address_reaches_no_node_and_no_error() {
        let (_a, good) = with_file("[notify]\nsilence = 5\nwebhooks.a.url = 'https://h/secret'");
        assert_eq!(good.for_nodes().unwrap(), r#"{"agents":{},"notify":{"silence":5}}"#);
        let (_b, misplaced) = with_file("[notify]\nwebhooks.a = 'https://h/secret'");
        let said = misplaced.get().unwrap_err().to_string();
        assert!(said.contains("line 2") && !said.contains("secret"), "{said}");
    }

    #[test]
    fn a_machines_own_file_overrides_the_fleets() {
        let (_a, fleet) = with_file("[verify]\nslots = 9\ntimeout = 5\n[ui]\nmouse = false");
        let (_b, node) = with_file("[verify]\nslots = 1");
        node.inherit(&fleet.for_nodes().unwrap()).unwrap();
        let config = node.get().unwrap();
        assert_eq!((config.verify.slots.get(), config.verify.timeout.get()), (1, 5));
        assert!(config.ui.mouse);
    }
}
