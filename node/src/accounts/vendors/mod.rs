//! Where each agent keeps its settings and its sign-in. Everything here reads or writes files, so
//! it runs off the runtime. No file that holds a sign-in token is ever opened.

mod claude;
mod codex;
mod gemini;
mod opencode;

use std::{
    env,
    path::{Path, PathBuf},
};

use muster_shared::{
    Result, Timestamp, home::create_private_folder, identity::sha256_hex, methods::AccountToken,
    state::SignIn,
};

pub(super) fn find(agent: &str) -> Option<&'static dyn Vendor> {
    match agent {
        "claude" => Some(&claude::Claude),
        "codex" => Some(&codex::Codex),
        "gemini" => Some(&gemini::Gemini),
        "opencode" => Some(&opencode::OpenCode),
        _ => None,
    }
}

pub(super) trait Vendor: Sync {
    /// The variable that moves its home.
    fn home_variable(&self) -> &'static str;

    /// Where it keeps its files, given that variable's value.
    fn folder(&self, root: Option<&Path>) -> PathBuf;

    /// Variables that it would use in place of a home's sign-in.
    fn credential_variables(&self) -> &'static [&'static str];

    /// The arguments of a sign-in that needs no browser on this machine.
    fn login(&self) -> &'static [&'static str];

    /// Gives a home the user's own settings. It is run before every launch.
    fn furnish(&self, root: &Path) -> Result<()>;

    /// Adds to a launch's arguments whatever of the user's own cannot be linked.
    fn carry_over(&self, _root: &Path, _arguments: &mut Vec<String>) -> Result<()> {
        Ok(())
    }

    fn use_token(&self, root: &Path, token: &str) -> Result<Additions>;

    /// Undoes whatever [`Self::use_token`] wrote.
    fn forget_token(&self, _root: &Path) -> Result<()> {
        Ok(())
    }

    /// The file that a sign-in makes in its folder.
    fn sign_in_file(&self) -> &'static str;

    fn identity(&self, _root: Option<&Path>) -> Option<SignIn> {
        None
    }

    /// Whether its identity comes with each report, and not from [`Self::identity`].
    fn names_itself_in_transcripts(&self) -> bool {
        false
    }
}

/// What an account adds to a launch.
#[derive(Default)]
pub(super) struct Additions {
    pub environment: Vec<(String, String)>,
    /// Not inherited from the node.
    pub unset: &'static [&'static str],
    /// They follow the program.
    pub arguments: Vec<String>,
}

impl Additions {
    fn variable(name: &str, value: &str) -> Self {
        Self { environment: vec![(name.to_owned(), value.to_owned())], ..Self::default() }
    }
}

pub(super) struct AgentHome {
    /// `None` for the agent's own default.
    pub root: Option<PathBuf>,
    pub token: Option<(Timestamp, AccountToken)>,
}

impl AgentHome {
    fn root(&self, vendor: &dyn Vendor) -> Option<PathBuf> {
        self.root.clone().or_else(|| own_root(vendor))
    }

    pub fn folder(&self, vendor: &dyn Vendor) -> PathBuf {
        vendor.folder(self.root(vendor).as_deref())
    }
}

/// `arguments` are the launch's so far, and come back among the additions.
pub(super) fn prepare(
    vendor: &dyn Vendor,
    home: &AgentHome,
    mut arguments: Vec<String>,
) -> Result<Additions> {
    let Some(root) = &home.root else { return Ok(Additions { arguments, ..Additions::default() }) };
    create_private_folder(&home.folder(vendor))?;
    vendor.furnish(root)?;
    let given = home.token.as_ref().map(|(_, token)| vendor.use_token(root, &token.0));
    let mut additions = given.transpose()?.unwrap_or_default();
    vendor.carry_over(root, &mut arguments)?;
    additions.arguments.extend(arguments);
    additions.environment.push((vendor.home_variable().into(), root.to_string_lossy().into()));
    Ok(Additions { unset: vendor.credential_variables(), ..additions })
}

/// Whether the home is signed in, and as whom. `last` is who its transcripts named last.
pub(super) fn inspect(
    vendor: &dyn Vendor,
    home: &AgentHome,
    last: Option<SignIn>,
) -> (bool, Option<SignIn>) {
    let inherits_key =
        home.root.is_none() && vendor.credential_variables().iter().any(|name| is_set(name));
    let identity = match vendor.names_itself_in_transcripts() {
        true => last,
        // A key wins over the sign-in, and whose it is cannot be told.
        false if inherits_key || home.token.is_some() => None,
        false => vendor.identity(home.root(vendor).as_deref()),
    };
    let has_file = home.folder(vendor).join(vendor.sign_in_file()).exists();
    let is_recorded = identity.is_some() && !vendor.names_itself_in_transcripts();
    (inherits_key || has_file || is_recorded, identity)
}

/// The identity of the person whom `ids` name together.
pub(crate) fn sign_in(ids: &[&str], label: Option<&str>) -> SignIn {
    let key = sha256_hex(ids.join("\n").as_bytes())[..24].to_owned();
    SignIn { label: label.map_or_else(|| format!("user {}", &key[..6]), str::to_owned), key }
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// Where the user has moved the agent's home, if anywhere.
fn own_root(vendor: &dyn Vendor) -> Option<PathBuf> {
    env::var_os(vendor.home_variable()).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn own_folder(vendor: &dyn Vendor) -> PathBuf {
    vendor.folder(own_root(vendor).as_deref())
}

fn user_home() -> PathBuf {
    env::home_dir().unwrap_or_else(|| "/".into())
}
