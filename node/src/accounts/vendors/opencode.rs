//! OpenCode's home: its data folder. Its settings are elsewhere, and so are shared as they are.

use std::{
    fs,
    path::{Path, PathBuf},
};

use muster_shared::{Code, Failure, Result};
use serde_json::json;

use super::{Additions, Vendor, own_root, user_home};
use crate::accounts::sharing;

const FOLDER: &str = "opencode";
const SIGN_INS: &str = "OPENCODE_AUTH_CONTENT";

pub struct OpenCode;

fn data_home(root: Option<&Path>) -> PathBuf {
    root.map_or_else(|| user_home().join(".local/share"), Into::into)
}

impl Vendor for OpenCode {
    fn home_variable(&self) -> &'static str {
        "XDG_DATA_HOME"
    }

    fn folder(&self, root: Option<&Path>) -> PathBuf {
        data_home(root).join(FOLDER)
    }

    fn credential_variables(&self) -> &'static [&'static str] {
        &[SIGN_INS, "OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"]
    }

    fn login(&self) -> &'static [&'static str] {
        &["auth", "login"]
    }

    /// The commands that it runs see the same variable, and must still find their own data.
    fn furnish(&self, root: &Path) -> Result<()> {
        let own = data_home(own_root(self).as_deref());
        let names = fs::read_dir(&own).into_iter().flatten().flatten().map(|it| it.file_name());
        sharing::link(&own, root, names.filter(|name| name != FOLDER))
    }

    fn use_token(&self, _root: &Path, token: &str) -> Result<Additions> {
        let (provider, key) = token.split_once(':').ok_or_else(|| {
            Failure::new(Code::Invalid, "the account's token names no provider")
                .hint("set it again, as PROVIDER:KEY")
        })?;
        let sign_ins = json!({ provider: { "type": "api", "key": key } });
        Ok(Additions::variable(SIGN_INS, &sign_ins.to_string()))
    }

    fn sign_in_file(&self) -> &'static str {
        "auth.json"
    }
}
