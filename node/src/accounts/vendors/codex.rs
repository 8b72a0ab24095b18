//! Codex's home.

use std::path::{Path, PathBuf};

use muster_shared::{Result, home::read_if_present};
use toml_edit::{DocumentMut, InlineTable, Value};

use super::{Additions, Vendor, own_folder, own_root, user_home};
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
const HOOK_REVIEWS: &str = "hooks.state=";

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

    fn carry_over(&self, root: &Path, arguments: &mut Vec<String>) -> Result<()> {
        // Codex names a home by its real path.
        let real = |folder: &Path| folder.canonicalize().unwrap_or_else(|_| folder.into());
        let own = own_root(self).map_or_else(|| self.folder(None), |own| real(&own));
        carry_hook_trust(&config(root)?, &own, &real(root), arguments);
        Ok(())
    }

    fn use_token(&self, root: &Path, token: &str) -> Result<Additions> {
        Ok(with_token(&config(root)?, token))
    }

    fn sign_in_file(&self) -> &'static str {
        "auth.json"
    }

    fn names_itself_in_transcripts(&self) -> bool {
        true
    }
}

/// Codex itself says what is wrong with a config that does not parse.
fn config(root: &Path) -> Result<DocumentMut> {
    Ok(read_if_present(&root.join("config.toml"))?.unwrap_or_default().parse().unwrap_or_default())
}

/// A hook's review is recorded under its file's path, which differs in each home. The hash goes
/// with it, so a hook that has changed since is still reviewed.
fn carry_hook_trust(config: &DocumentMut, own: &Path, root: &Path, arguments: &mut Vec<String>) {
    let reviews = config.get("hooks").and_then(|hooks| hooks.get("state")?.as_table_like());
    let Some(reviews) = reviews else { return };
    let mut carried = InlineTable::new();
    for (key, review) in reviews.iter() {
        let Ok(hook) = Path::new(key).strip_prefix(own) else { continue };
        let key = root.join(hook).to_string_lossy().into_owned();
        if !reviews.contains_key(&key) {
            carried.extend(review.clone().into_value().ok().map(|review| (key, review)));
        }
    }
    if carried.is_empty() {
        return;
    }
    // Of two values for one setting, only the later would count.
    let given = arguments.iter_mut().take_while(|word| *word != "--").find_map(|word| {
        let given = word.strip_prefix(HOOK_REVIEWS)?.parse::<Value>().ok()?;
        Some((given.as_inline_table()?.clone(), word))
    });
    match given {
        Some((given, word)) => {
            carried.extend(given);
            *word = format!("{HOOK_REVIEWS}{carried}");
        }
        None => _ = arguments.splice(..0, ["-c".to_owned(), format!("{HOOK_REVIEWS}{carried}")]),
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
