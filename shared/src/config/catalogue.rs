//! Every agent's manifest, from its layers: the built-in one, the fleet's, and this machine's
//! `[agents.NAME]` and `agents/NAME.toml`. Each agent's is checked alone, so a mistake stays its own.

use std::{
    collections::BTreeMap,
    fmt, fs,
    path::{Path, PathBuf},
};

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::{
    Manifest,
    live::{located, overlay, parse},
};
use crate::{Code, Failure, Result, home::read_if_present, text};

macro_rules! built_in {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("agents/", $name, ".toml")))),*] };
}

const BUILT_IN: [(&str, &str); 11] = built_in!(
    "aider" "amp" "claude" "codex" "cursor" "devin" "gemini" "grok" "kilo" "opencode" "pi"
);

pub type Catalogue = BTreeMap<String, Result<Manifest>>;

/// What one machine's files say of each agent.
pub(super) type Layer = BTreeMap<String, Result<Value>>;

pub(super) fn folder(config_file: &Path) -> PathBuf {
    config_file.with_file_name("agents")
}

/// Fails only if `config.toml` as a whole cannot be read.
pub(super) fn written(config_file: &Path) -> Result<Layer> {
    let toml = read_if_present(config_file)?.unwrap_or_default();
    let sections = parse::<super::Config>(config_file, &toml)?.agents;
    let checked = |(name, section): (String, Value)| {
        let section = check_section(config_file, &toml, &name).map(|()| section);
        (name, section)
    };
    let mut layer: Layer = sections.into_iter().map(checked).collect();
    for entry in fs::read_dir(folder(config_file)).into_iter().flatten().flatten() {
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        // Editors keep their locks and backups in hidden files.
        if let Some(name) = name.strip_suffix(".toml").filter(|_| !name.starts_with('.')) {
            let below = layer.remove(name).unwrap_or(Ok(Value::Null));
            layer.insert(name.to_owned(), stacked(below, read_file(&path, name)));
        }
    }
    Ok(layer)
}

fn read_file(path: &Path, name: &str) -> Result<Value> {
    text::check_name("agent", name).map_err(|failure| {
        let message = format!("{}: {}", path.display(), failure.message);
        Failure::new(Code::BadConfig, message).hint("rename the file")
    })?;
    let toml = read_if_present(path)?.unwrap_or_default();
    parse::<Manifest>(path, &toml)?;
    parse(path, &toml)
}

fn stacked(below: Result<Value>, above: Result<Value>) -> Result<Value> {
    let mut below = below?;
    overlay(&mut below, above?);
    Ok(below)
}

pub(super) fn assemble(mut fleet: Layer, own: Layer) -> Catalogue {
    // On the coordinator's machine both are the same files, and the fleet's copy may be the older.
    fleet.retain(|name, manifest| manifest.is_ok() || !own.contains_key(name));
    let built_in = BUILT_IN.map(|(name, toml)| (name.to_owned(), parse(Path::new(name), toml)));
    let mut stack = Layer::new();
    for (name, above) in built_in.into_iter().chain(fleet).chain(own) {
        let below = stack.remove(&name).unwrap_or(Ok(Value::Null));
        stack.insert(name, stacked(below, above));
    }
    let finished = |(name, written): (String, Result<Value>)| {
        let manifest = written.and_then(|written| finish(&name, written));
        (name, manifest)
    };
    stack.into_iter().map(finished).collect()
}

fn finish(name: &str, written: Value) -> Result<Manifest> {
    let manifest: Manifest = serde_json::from_value(written).map_err(|cause| {
        Failure::new(Code::NeedsUpgrade, format!("the fleet's agent {name} does not fit: {cause}"))
            .hint("run `muster machine upgrade` for this machine")
    })?;
    if manifest.command.is_none() {
        let message = format!("agents/{name}.toml or [agents.{name}] must give a `command`");
        return Err(Failure::new(Code::BadConfig, message)
            .hint(r#"add a line like command = ["my-agent", "{prompt}"]"#));
    }
    Ok(manifest)
}

/// Reads `[agents.NAME]` where it stands in the file, so that a failure can name its line.
pub(super) fn check_section(path: &Path, toml: &str, name: &str) -> Result<()> {
    let document = toml_edit::de::Deserializer::parse(toml);
    let checked = document.and_then(|document| Section(&["agents", name]).deserialize(document));
    checked.map_err(|error| located(path, toml, &error))
}

/// The manifest under these keys, with everything else skipped.
struct Section<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Section<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        match self.0 {
            [] => Manifest::deserialize(input).map(drop),
            _ => input.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for Section<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a table")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut table: M) -> Result<(), M::Error> {
        while let Some(key) = table.next_key::<String>()? {
            match self.0.split_first() {
                Some((first, rest)) if key == *first => table.next_value_seed(Section(rest))?,
                _ => _ = table.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Home, config::LiveConfig};

    fn with_files(files: &[(&str, &str)]) -> (tempfile::TempDir, LiveConfig) {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("agents")).unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let config = LiveConfig::new(&Home::at(folder.path()));
        (folder, config)
    }

    #[test]
    fn a_mistake_is_named_with_its_file_and_line_and_stays_its_own() {
        for (mistake, line, cause) in [
            ("[[{}rules]]\nstate = 'idle'\nscreen = '(x'", 5, "the pattern is not valid"),
            ("[[{}rules]]\nstate = 'idle'\nscreen = 'x|'", 5, "matches an empty screen"),
            ("[[{}rules]]\nstate = 'idel'\nscreen = 'x'", 4, "did you mean `idle`?"),
            ("[[{}rules]]\nstate = 'idle'", 3, "needs `title` or `screen`"),
            ("keys.allow = ['yes please']", 3, "yes please"),
            ("resume = ['{prompt}']", 3, "starts with a program"),
            ("instal = 'x'", 3, "did you mean `install`?"),
        ] {
            let section = mistake.replace("{}", "agents.a.");
            let (_folder, config) = with_files(&[
                ("config.toml", &format!("[agents.a]\ncommand = ['a']\n{section}")),
                ("agents/b.toml", &format!("\ncommand = ['b']\n{}", mistake.replace("{}", ""))),
            ]);
            let mut all = config.manifests().unwrap();
            for (name, file) in [("a", "config.toml"), ("b", "b.toml")] {
                let said = all.remove(name).unwrap().unwrap_err().to_string();
                assert!(said.contains(&format!("{file}, line {line}: ")), "{said}");
                assert!(said.contains(cause), "{said}");
            }
            assert_eq!(all.into_values().map(Result::unwrap).count(), BUILT_IN.len());
        }
    }

    #[test]
    fn each_layer_replaces_only_the_keys_that_it_names() {
        let (_a, fleet) = with_files(&[
            ("config.toml", "[agents.aider]\ninstall = 'section'\nversion = ['section']"),
            ("agents/aider.toml", "install = 'file'\nkeys.deny = ['q']\nrules = []"),
            ("agents/broken.toml", "command = "),
        ]);
        let (_b, node) = with_files(&[("agents/aider.toml", "keys.allow = ['a']")]);
        node.inherit(&fleet.for_nodes().unwrap()).unwrap();
        let mut all = node.manifests().unwrap();
        let aider = all.remove("aider").unwrap().unwrap();
        assert_eq!((aider.program(), aider.install.as_deref()), ("aider", Some("file")));
        assert_eq!((aider.version, aider.rules), (vec!["section".to_owned()], vec![]));
        assert_eq!((aider.keys.allow[0].as_str(), aider.keys.deny[0].as_str()), ("a", "q"));
        assert!(all["broken"].as_ref().unwrap_err().message.contains("broken.toml, line 1"));
    }
}
