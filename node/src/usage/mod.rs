//! What each agent has spent, and what it has heard of its plan's windows, from its own records.

mod claude;
mod codex;
mod gemini;
mod opencode;
mod tail;

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

pub(crate) use claude::status_line_environment;
use muster_shared::{
    PaneId, Result, Timestamp,
    methods::AgentStatusLine,
    rpc::Router,
    state::{
        AccountRef, Agent, Conversation, NodeChange, Pane, PaneKind, SignIn, Usage, WindowReport,
    },
};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    Base, Call,
    accounts::{Accounts, Report},
    panes::Panes,
    repos::blocking,
};

/// An agent may write its record just after it shows a change, so each is read once more.
const SETTLING_TIME: Duration = Duration::from_secs(1);

pub(crate) fn routes(router: &mut Router<Call>) {
    router.call(async |call: Call, AgentStatusLine { payload }| {
        let id = call.pane()?.id().clone();
        match claude::read(&payload) {
            Some(reading) => call.node.meters.take(&id, reading).await,
            None => Ok(()),
        }
    });
}

/// What an agent's records say so far.
#[derive(Clone, Debug, Default, PartialEq)]
struct Reading {
    usage: Option<Usage>,
    /// By name: the percentage used, and when it resets.
    windows: BTreeMap<String, (u8, Option<Timestamp>)>,
    /// When the agent heard of the windows, if it says.
    at: Option<Timestamp>,
    identity: Option<SignIn>,
    transcript: PathBuf,
}

/// Reads one conversation's records, carrying on from where it stopped. It may block.
trait Source: Send {
    fn read(&mut self) -> Option<Reading>;
}

#[derive(Clone)]
pub(crate) struct Meters {
    base: Base,
    panes: Panes,
    accounts: Accounts,
    /// The last reading of each pane that has had one since the node started.
    last: Arc<Mutex<HashMap<PaneId, Reading>>>,
}

impl Meters {
    pub fn start(base: &Base, panes: &Panes, accounts: &Accounts) -> Self {
        let (base, panes, accounts) = (base.clone(), panes.clone(), accounts.clone());
        let meters = Self { base, panes, accounts, last: Arc::default() };
        tokio::spawn(meters.clone().follow_panes());
        meters
    }

    /// Gives each agent with a conversation a reader, and wakes it when the agent changes.
    async fn follow_panes(self) {
        let mut changes = self.base.state.subscribe(|it| matches!(it, NodeChange::Pane(..)));
        let mut readers = HashMap::<PaneId, watch::Sender<Agent>>::new();
        loop {
            for change in changes.next().await.changes {
                let NodeChange::Pane(id, Some(pane)) = change else { continue };
                let account = account_of(&pane);
                let Some(agent) = pane.agent.filter(|it| it.conversation.is_some()) else {
                    continue;
                };
                match readers.get(&id) {
                    Some(reader) if reader.borrow().conversation == agent.conversation => {
                        reader.send_if_modified(|last| {
                            std::mem::replace(last, agent.clone()) != agent
                        });
                    }
                    _ => {
                        let source = (agent.conversation.as_ref().zip(account)).and_then(
                            |(conversation, account)| self.source(&id, &account, conversation),
                        );
                        let (reader, changed) = watch::channel(agent);
                        readers.insert(id.clone(), reader);
                        source.map(|it| tokio::spawn(self.clone().follow(id, it, changed)));
                    }
                }
            }
            self.base.state.read(|state| {
                readers.retain(|id, _| state.panes.contains_key(id));
                self.last.lock().retain(|id, _| state.panes.contains_key(id));
            });
        }
    }

    fn source(
        &self,
        id: &PaneId,
        account: &AccountRef,
        conversation: &Conversation,
    ) -> Option<Box<dyn Source>> {
        let path = conversation.path.as_deref().map(PathBuf::from);
        Some(match account.agent.as_str() {
            "codex" => Box::new(codex::Rollout::at(path?)),
            "gemini" => Box::new(gemini::Chat::at(path?)),
            "opencode" => Box::new(opencode::Session::new(
                &self.accounts.folder(account)?,
                &conversation.id,
                self.panes.get(id).ok()?,
            )),
            _ => return None,
        })
    }

    /// Ends when the pane goes, or moves to another conversation.
    async fn follow(
        self,
        id: PaneId,
        mut source: Box<dyn Source>,
        mut changed: watch::Receiver<Agent>,
    ) {
        let mut is_settled = false;
        loop {
            let read = blocking(move || Ok((source.read(), source))).await;
            let (Ok((reading, rest)), Ok(_)) = (read, changed.has_changed()) else { return };
            source = rest;
            if let Some(reading) = reading
                && let Err(failure) = self.take(&id, reading).await
            {
                tracing::warn!("the usage of {id} was not recorded: {failure}");
            }
            is_settled = tokio::select! {
                _ = changed.changed() => false,
                () = tokio::time::sleep(SETTLING_TIME), if !is_settled => true,
            };
        }
    }

    async fn take(&self, id: &PaneId, reading: Reading) -> Result<()> {
        let record = self.base.state.read(|state| state.panes.get(id).cloned());
        let Some((account, pane)) = record.as_ref().and_then(account_of).zip(record) else {
            return Ok(());
        };
        let last = self.last.lock().insert(id.clone(), reading.clone());
        let is_news = is_news(&reading, last.as_ref(), pane.usage);
        let Reading { usage, windows, at, identity, transcript } = reading;
        self.panes.edit(id, |pane| pane.usage = usage.or(pane.usage));
        // An agent started by hand may have any credentials in its shell's environment.
        if !is_news || pane.kind != PaneKind::Agent {
            return Ok(());
        }
        let at = at.unwrap_or_else(Timestamp::now);
        let windows = windows.into_iter().map(|(name, (used_percent, resets))| {
            (name, WindowReport { at, used_percent, resets, pane: id.clone() })
        });
        self.accounts
            .report(Report { account, transcript, identity, windows: windows.collect() })
            .await
    }
}

fn account_of(pane: &Pane) -> Option<AccountRef> {
    Some(AccountRef::new(&pane.agent.as_ref()?.name, pane.account.as_deref()))
}

/// A resting agent repeats the windows of its last response, which must not pass for new.
fn is_news(reading: &Reading, last: Option<&Reading>, published: Option<Usage>) -> bool {
    let has_moved = last.map_or(reading.at.is_some(), |last| last.windows != reading.windows);
    let spent = |usage: Option<Usage>| usage.map(|usage| usage.spent());
    !reading.windows.is_empty() && (has_moved || spent(reading.usage) != spent(published))
}

/// Rounded, and 100 at most.
fn percent(value: f64) -> u8 {
    value.round().clamp(0.0, 100.0) as u8
}

fn context_percent(tokens: u64, window: u64) -> Option<u8> {
    (window > 0).then(|| percent(tokens as f64 * 100.0 / window as f64))
}

fn micro_dollars(dollars: f64) -> u64 {
    (dollars * 1e6).round() as u64
}

fn from_seconds(seconds: &serde_json::Value) -> Option<Timestamp> {
    seconds.as_f64().map(|seconds| Timestamp((seconds * 1000.0) as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_windows_are_news_only_after_another_response() {
        let reading = |cost, used| Reading {
            usage: Some(Usage { cost: Some(cost), ..Usage::default() }),
            windows: [("5h".into(), (used, None))].into(),
            ..Reading::default()
        };
        let first = reading(10, 42);
        assert!(is_news(&first, None, None));
        assert!(!is_news(&first, Some(&first), first.usage));
        assert!(!is_news(&first, None, first.usage), "after a restart");
        assert!(is_news(&reading(20, 42), Some(&first), first.usage));
        assert!(is_news(&reading(10, 100), Some(&first), first.usage), "a refusal is free");
    }
}
