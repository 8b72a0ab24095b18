//! The accounts that people have added, and keeping each node told of them and of its tokens.

mod commands;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

pub use commands::routes;
use muster_shared::{
    Code, Context, Failure, Home, MachineId, Result,
    home::{read_json, write_json},
    methods::{AccountToken, NodeAccounts, WantedAccount},
    state::{Account, AccountRef, FleetChange},
};
use serde::{Deserialize, Serialize};
use tokio::{sync::Mutex, task::JoinSet};

use crate::{Coordinator, fleet::Fleet, machines::NodeLink};

const FORMAT: u32 = 1;
/// A command answers after this long even if a node has not. The node still gets the call.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Record {
    account: Account,
    token: Option<AccountToken>,
}

type Records = BTreeMap<AccountRef, Record>;

/// One file that only its owner can read, and not SQLite, whose files keep deleted rows.
#[derive(Serialize, Deserialize)]
struct Saved {
    format: u32,
    accounts: Vec<(AccountRef, Record)>,
}

pub struct Accounts {
    path: PathBuf,
    fleet: Fleet,
    records: Mutex<Records>,
}

impl Accounts {
    pub fn open(home: &Home, fleet: &Fleet) -> Result<Self> {
        let path = home.data("fleet-accounts.json");
        let saved: Option<Saved> = read_json(&path)?;
        if saved.as_ref().is_some_and(|saved| saved.format > FORMAT) {
            let message = format!("a newer Muster wrote {}", path.display());
            return Err(Failure::new(Code::NeedsUpgrade, message).hint("run that version"));
        }
        let records: Records = saved.into_iter().flat_map(|saved| saved.accounts).collect();
        fleet.publish(records.iter().map(shown));
        Ok(Self { path, fleet: fleet.clone(), records: Mutex::new(records) })
    }

    /// Fails unless `agent` can be started on this account.
    pub fn check(&self, agent: &str, name: Option<&str>) -> Result<()> {
        let account = AccountRef::new(agent, name);
        if account.is_default() || self.fleet.read(|state| state.accounts.contains_key(&account)) {
            return Ok(());
        }
        account.check().and(Err(account.unknown()))
    }

    /// Nothing changes unless `change` succeeds and the result is on disk.
    async fn edit(&self, change: impl FnOnce(&mut Records) -> Result<()>) -> Result<()> {
        let mut records = self.records.lock().await;
        let mut edited = records.clone();
        change(&mut edited)?;
        let saved = Saved { format: FORMAT, accounts: edited.clone().into_iter().collect() };
        let path = self.path.clone();
        let write = tokio::task::spawn_blocking(move || write_json(&path, &saved));
        write.await.attempting("save the accounts")??;
        let gone = records.keys().filter(|account| !edited.contains_key(account));
        let removals = gone.map(|account| FleetChange::Account(account.clone(), None));
        self.fleet.publish(removals.chain(edited.iter().map(shown)));
        *records = edited;
        Ok(())
    }

    async fn wanted_on(&self, machine: &MachineId) -> NodeAccounts {
        let records = self.records.lock().await;
        let accounts = records.iter().map(|(name, Record { account, token })| WantedAccount {
            account: name.clone(),
            token: account.token.zip(token.clone()).filter(|_| account.token_on.contains(machine)),
        });
        NodeAccounts { accounts: accounts.collect() }
    }
}

fn shown((name, record): (&AccountRef, &Record)) -> FleetChange {
    FleetChange::Account(name.clone(), Some(record.account.clone()))
}

/// Returns once the node has today's accounts and tokens, sending them only if they changed.
pub async fn deliver(coordinator: &Coordinator, link: &NodeLink) {
    let mut sent = link.accounts.lock().await;
    let wanted = coordinator.accounts.wanted_on(link.machine()).await;
    if sent.take_if(|sent| *sent != wanted).is_none() && sent.is_some() {
        return;
    }
    match link.call(&wanted).await {
        Ok(()) => *sent = Some(wanted),
        Err(failure) => tracing::warn!("machine {} got no accounts: {failure}", link.machine()),
    }
}

/// Machines that are offline catch up when they connect.
async fn deliver_to(
    coordinator: &Arc<Coordinator>,
    links: impl IntoIterator<Item = Arc<NodeLink>>,
) {
    on_each(links, |link| {
        let coordinator = coordinator.clone();
        async move { deliver(&coordinator, &link).await }
    })
    .await;
}

async fn on_each<F: Future<Output = ()> + Send + 'static>(
    links: impl IntoIterator<Item = Arc<NodeLink>>,
    work: impl Fn(Arc<NodeLink>) -> F,
) {
    let calls: JoinSet<_> = links.into_iter().map(work).collect();
    let _ = tokio::time::timeout(PATIENCE, tokio::spawn(calls.join_all())).await;
}

/// Takes its tokens back from a machine that is about to be removed, if it can be reached.
pub async fn release(coordinator: &Arc<Coordinator>, machine: &MachineId) -> Result<()> {
    let edit = coordinator.accounts.edit(|records| {
        records.values_mut().for_each(|record| _ = record.account.token_on.remove(machine));
        Ok(())
    });
    edit.await?;
    deliver_to(coordinator, coordinator.machines.link(machine).ok()).await;
    Ok(())
}
