//! Accounts on this machine: an agent home for each, the tokens that it was handed, and what its
//! agents last said about each one's plan windows.

mod login;
mod records;
mod sharing;
mod vendors;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use muster_shared::{
    Result,
    methods::{NodeAccounts, NodeInspectAccounts, WantedAccount},
    rpc::Router,
    state::{AccountHome, AccountRef, NodeChange, SignIn, WindowReport},
    text,
};
use tokio::sync::Mutex;
pub(crate) use vendors::sign_in;
use vendors::{Additions, AgentHome, Vendor};

use crate::{Base, Call, repos::blocking, usage};

const LONGEST_WINDOW_NAME: usize = 40;

pub(crate) fn routes(router: &mut Router<Call>) {
    router.call(login::open);
    router.call(async |call: Call, wanted: NodeAccounts| call.node.accounts.take(wanted).await);
    router.call(async |call: Call, _: NodeInspectAccounts| call.node.accounts.inspect().await);
}

/// What one agent learned about its account.
pub(crate) struct Report {
    pub account: AccountRef,
    /// A file of the agent's, which shows what home it really runs in.
    pub transcript: PathBuf,
    /// For an agent that records this in its transcripts.
    pub identity: Option<SignIn>,
    pub windows: BTreeMap<String, WindowReport>,
}

#[derive(Clone)]
pub(crate) struct Accounts {
    base: Base,
    /// Held through each change to the homes or to their rows.
    wanted: Arc<Mutex<NodeAccounts>>,
}

impl Accounts {
    pub async fn start(base: &Base) -> Result<Self> {
        let wanted = records::load(base).await?;
        let accounts = Self { base: base.clone(), wanted: Arc::new(Mutex::new(wanted)) };
        accounts.inspect().await?;
        Ok(accounts)
    }

    /// Fails unless `agent` can be started on this account.
    pub async fn check(&self, agent: &str, name: Option<&str>) -> Result<()> {
        let account = AccountRef::new(agent, name);
        if account.is_default() {
            Ok(())
        } else {
            self.find(&*self.wanted.lock().await, &account).map(drop)
        }
    }

    /// Makes the account's home ready and adds to a launch that is otherwise complete. Gives the
    /// variables that it must not inherit.
    pub async fn apply(
        &self,
        account: &AccountRef,
        command: &mut Vec<String>,
        environment: &mut Vec<(String, String)>,
        cwd: &Path,
    ) -> Result<&'static [&'static str]> {
        let mut additions = Additions::default();
        if !account.is_default() {
            let wanted = self.wanted.lock().await;
            let (vendor, home) = self.find(&wanted, account)?;
            // A command that hides the program, in a script say, gets no arguments.
            let program = command.iter().position(|word| Path::new(word).ends_with(&account.agent));
            let arguments = program.map(|at| command.split_off(at + 1)).unwrap_or_default();
            additions = blocking(move || vendors::prepare(vendor, &home, arguments)).await?;
            command.extend(additions.arguments.drain(..).filter(|_| program.is_some()));
        }
        environment.extend(additions.environment);
        if let Some(home) = self.folder(account).filter(|_| account.agent == "claude") {
            environment.push(usage::status_line_environment(home, cwd, command).await);
        }
        Ok(additions.unset)
    }

    /// The folder where the agent keeps its own files for this account.
    pub fn folder(&self, account: &AccountRef) -> Option<PathBuf> {
        let vendor = account.check().ok().and(vendors::find(&account.agent))?;
        Some(AgentHome { root: self.root(account), token: None }.folder(vendor))
    }

    fn root(&self, account: &AccountRef) -> Option<PathBuf> {
        let accounts = self.base.home.data("accounts");
        (!account.is_default()).then(|| accounts.join(&account.agent).join(&account.name))
    }

    fn find(
        &self,
        wanted: &NodeAccounts,
        account: &AccountRef,
    ) -> Result<(&'static dyn Vendor, AgentHome)> {
        account.check()?;
        let vendor = vendors::find(&account.agent).ok_or_else(|| account.unknown())?;
        let token = match wanted.accounts.iter().find(|wanted| wanted.account == *account) {
            Some(wanted) => wanted.token.clone(),
            None if account.is_default() => None,
            None => return Err(account.unknown()),
        };
        Ok((vendor, AgentHome { root: self.root(account), token }))
    }

    /// A token that is not in `new` is deleted. Homes stay, since they hold conversations.
    async fn take(&self, mut new: NodeAccounts) -> Result<()> {
        new.accounts
            .retain(|wanted| wanted.account.check().is_ok() && !wanted.account.is_default());
        let mut wanted = self.wanted.lock().await;
        if *wanted != new {
            records::save_wanted(&self.base, new.clone()).await?;
            let old = std::mem::replace(&mut *wanted, new).accounts.into_iter();
            for old in old.filter(|old| old.token.is_some() && !wanted.accounts.contains(old)) {
                self.clear_traces(old).await;
            }
        }
        drop(wanted);
        self.inspect().await
    }

    async fn clear_traces(&self, WantedAccount { account, .. }: WantedAccount) {
        let Some((vendor, root)) = vendors::find(&account.agent).zip(self.root(&account)) else {
            return;
        };
        if let Err(failure) = blocking(move || vendor.forget_token(&root)).await {
            tracing::warn!("{failure}");
        }
    }

    /// Looks at every home again, and drops the rows of accounts that have been removed.
    pub async fn inspect(&self) -> Result<()> {
        let wanted = self.wanted.lock().await;
        let defaults = AccountRef::AGENTS.map(|agent| AccountRef::new(agent, None));
        let added = wanted.accounts.iter().map(|wanted| &wanted.account);
        let mut gone = self.base.state.read(|state| state.account_homes.clone());
        for account in defaults.iter().chain(added) {
            gone.remove(account);
            let row = self.look(&wanted, account).await?;
            self.put(account, Some(row).filter(|row| *row != AccountHome::default())).await?;
        }
        for account in gone.keys() {
            self.put(account, None).await?;
        }
        Ok(())
    }

    /// The account's row as it should be now. Reports made under another sign-in are left out.
    async fn look(&self, wanted: &NodeAccounts, account: &AccountRef) -> Result<AccountHome> {
        let (vendor, home) = self.find(wanted, account)?;
        let held = self.base.state.read(|state| state.account_homes.get(account).cloned());
        let mut row = held.unwrap_or_default();
        blocking(move || {
            let (signed_in, identity) = vendors::inspect(vendor, &home, row.identity.clone());
            let token = home.token.map(|(supplied, _)| supplied);
            if row.token != token {
                row.windows.clear();
            }
            Ok(signed_in_as(AccountHome { signed_in, token, ..row }, identity))
        })
        .await
    }

    pub async fn report(&self, report: Report) -> Result<()> {
        let Report { account, transcript, identity, windows } = report;
        let wanted = self.wanted.lock().await;
        // The account has been removed, or a command of the user's chose another home.
        let Ok((vendor, home)) = self.find(&wanted, &account) else { return Ok(()) };
        if !blocking(move || Ok(is_within(&transcript, &home.folder(vendor)))).await? {
            return Ok(());
        }
        let mut row = self.look(&wanted, &account).await?;
        if vendor.names_itself_in_transcripts() {
            row = signed_in_as(row, identity);
        }
        for (name, window) in windows {
            let name = text::one_line(&name, LONGEST_WINDOW_NAME);
            let has_room = row.windows.len() < AccountHome::MOST_WINDOWS;
            if row.windows.get(&name).map_or(has_room, |held| held.at <= window.at) {
                row.windows.insert(name, window);
            }
        }
        self.put(&account, Some(row)).await
    }

    async fn put(&self, account: &AccountRef, row: Option<AccountHome>) -> Result<()> {
        if self.base.state.read(|state| state.account_homes.get(account) == row.as_ref()) {
            return Ok(());
        }
        self.base.state.publish([NodeChange::AccountHome(account.clone(), row.clone())]);
        records::save_row(&self.base, account, row).await
    }
}

fn signed_in_as(mut row: AccountHome, identity: Option<SignIn>) -> AccountHome {
    if row.identity.as_ref().map(|old| &old.key) != identity.as_ref().map(|new| &new.key) {
        row.windows.clear();
    }
    AccountHome { identity, ..row }
}

/// The file itself may not have been written yet.
fn is_within(file: &Path, folder: &Path) -> bool {
    file.starts_with(folder) || folder.canonicalize().is_ok_and(|real| file.starts_with(real))
}
