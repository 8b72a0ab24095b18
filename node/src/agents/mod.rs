//! Agents: starting them, knowing what they are doing, and talking to them without typing blind.

mod adapters;
mod answer;
mod described;
mod event;
mod foreground;
mod handlers;
mod hooks;
mod inbox;
mod install;
mod inventory;
mod last_answer;
mod launch;
mod mcp;
mod permissions;
mod reading;
mod rules;
mod session;
mod status;
mod tracker;
mod trust;
mod wiring;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

pub(crate) use handlers::routes;
pub(crate) use hooks::serve as serve_hooks;
use inbox::Inboxes;
use inventory::Inventory;
use launch::{FirstPrompt, Launcher, Order, Start};
use muster_shared::{
    Code, Failure, PaneId, Result, Timestamp,
    state::{AccountRef, Agent, AgentState, NodeChange, Pane, PaneKind},
};
use parking_lot::Mutex;
use session::Session;
use tracker::{Evidence, Tracker};

use crate::{
    Base,
    accounts::Accounts,
    panes::{PaneSpec, Panes},
};

/// How long the pane of an agent that exited well stays, so that those who wait see it done.
const LINGER: Duration = Duration::from_secs(3);

pub(crate) struct Launch {
    pub id: PaneId,
    /// A manifest's name; the configured default when empty.
    pub agent: String,
    pub prompt: Option<String>,
    pub model: Option<String>,
    /// The conversation to carry on with.
    pub resume: Option<String>,
    /// The agent's own default, unless given.
    pub account: Option<String>,
    pub cwd: PathBuf,
    /// Its name, branch, task, owner and creator.
    pub record: Pane,
}

#[derive(Clone)]
pub(crate) struct Agents {
    base: Base,
    panes: Panes,
    inventory: Inventory,
    pub inboxes: Inboxes,
    accounts: Accounts,
    sessions: Arc<Mutex<HashMap<PaneId, Arc<Session>>>>,
}

impl Agents {
    /// Carries on with the agents in the panes that outlived the last node.
    pub async fn resume(base: Base, panes: Panes, accounts: Accounts) -> Result<Self> {
        permissions::migrate(&base.store).await?;
        let inboxes = Inboxes::open(&base, &panes).await?;
        let inventory = Inventory::start(base.clone());
        let agents = Self { inventory, base, panes, inboxes, accounts, sessions: Arc::default() };
        for (id, pane) in agents.base.state.read(|state| state.panes.clone()) {
            if pane.kind == PaneKind::Terminal {
                agents.watch_terminal(&id);
            }
            if agents.record(&id).is_some_and(|record| record.agent.is_some()) {
                // It fails only for a pane that has gone.
                if let Ok(session) = agents.adopt(&id, false) {
                    tokio::spawn(async move { session.doubt_restored_title().await });
                }
            }
        }
        Ok(agents)
    }

    /// An empty name is the configured default.
    fn launcher(&self, name: &str) -> Result<Launcher> {
        let default = self.base.config.get()?.tasks.agent;
        Launcher::find(&*self.inventory.reload()?, if name.is_empty() { &default } else { name })
    }

    /// Fails if the name is unknown or its program is not installed.
    pub fn check_available(&self, agent: &str) -> Result<()> {
        self.launcher(agent)?.check_installed(None)
    }

    /// The agent's program alone, for its other subcommands.
    pub fn program(&self, agent: &str) -> Result<String> {
        let manifest = self.launcher(agent)?;
        manifest.check_installed(None)?;
        let mut words = manifest.start(Order::default())?.command.into_iter();
        Ok(words.find(|word| Path::new(word).ends_with(agent)).unwrap_or_else(|| agent.to_owned()))
    }

    pub async fn start(&self, launch: Launch) -> Result<PaneId> {
        let Launch { resume, id, agent, prompt, model, account, cwd, record } = launch;
        let manifest = self.launcher(&agent)?;
        manifest.check_installed(Some(&cwd))?;
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let (prompt, model) = (given(prompt), given(model));
        let agent = Agent {
            name: manifest.name().to_owned(),
            state: AgentState::Starting,
            since: Timestamp::now(),
            ..Agent::default()
        };
        let record = Pane { cwd: cwd.to_string_lossy().into_owned(), ..record };
        let trusted = trust::is_trusted(&self.base.wanted.borrow(), &record);
        let (prompt, model, resume) = (prompt.as_deref(), model.as_deref(), resume.as_deref());
        let Start { mut command, first_prompt } =
            manifest.start(Order { prompt, model, resume, trusted })?;
        let account = AccountRef::new(manifest.name(), account.as_deref());
        let folder = wiring::folder(&self.base.home, &id);
        let mut env = wiring::apply(manifest.name(), &mut command, &cwd, &folder).await?;
        if self.base.config.get()?.helpers.mcp {
            mcp::wire(manifest.name(), &self.base.home, &mut command, &mut env);
        }
        let applied = self.accounts.apply(&account, &mut command, &mut env, &cwd).await;
        if applied.is_err() {
            wiring::remove(&folder).await;
        }
        let spec = PaneSpec {
            id: id.clone(),
            command,
            env,
            unset: applied?,
            cwd,
            keep: true,
            record: Pane {
                command: manifest.name().to_owned(),
                kind: PaneKind::Agent,
                agent: Some(agent),
                account: (!account.is_default()).then_some(account.name),
                ..record
            },
            ..PaneSpec::default()
        };
        if let Err(failure) = self.panes.create(spec).await {
            wiring::remove(&folder).await;
            return Err(failure);
        }
        self.adopt(&id, first_prompt == FirstPrompt::InCommand)?;
        if let (FirstPrompt::Typed, Some(prompt)) = (first_prompt, prompt) {
            self.inboxes.post_first(&id, prompt).await?;
        }
        Ok(id)
    }

    /// A person is typing in the pane, and so has seen it.
    pub fn seen(&self, id: &PaneId) {
        if let Some(session) = self.sessions.lock().get(id)
            && session.tracked(|tracker| tracker.agent().state == AgentState::Done)
        {
            session.observe(Evidence::Seen);
        }
    }

    fn session(&self, id: &PaneId) -> Result<Arc<Session>> {
        self.sessions.lock().get(id).cloned().ok_or_else(|| {
            Failure::new(Code::Invalid, format!("pane {id} has no agent"))
                .hint("see `muster agent list`, or type into it with `muster pane send`")
        })
    }

    fn record(&self, id: &PaneId) -> Option<Pane> {
        self.base.state.read(|state| state.panes.get(id).cloned())
    }

    /// The pane's session, begun now if it has none.
    fn adopt(&self, id: &PaneId, first_prompt_due: bool) -> Result<Arc<Session>> {
        self.session(id).or_else(|_| self.begin_session(id, first_prompt_due, None))
    }

    /// `guest` is the process group of an agent that was started by hand.
    fn begin_session(
        &self,
        id: &PaneId,
        first_prompt_due: bool,
        guest: Option<rustix::process::Pid>,
    ) -> Result<Arc<Session>> {
        let pane = self.panes.get(id)?;
        pane.keep_every_byte();
        let record = self.record(id).unwrap_or_default();
        let agent = record.agent.clone().unwrap_or_else(|| Agent {
            name: program_name(&record.command).to_owned(),
            ..Agent::default()
        });
        let launched = record.kind == PaneKind::Agent;
        let adapter = adapters::find(&agent.name).filter(|_| launched || guest.is_some());
        let trusted =
            launched && adapter.is_some() && trust::is_trusted(&self.base.wanted.borrow(), &record);
        let tracker = Tracker::new(adapter, agent, first_prompt_due, Timestamp::now());
        let folder = wiring::folder(&self.base.home, id);
        let session = Arc::new(Session::new(self.panes.clone(), pane, adapter, tracker, folder));
        session.trusts_folder.store(trusted, Relaxed);
        let account = adapter.map(|it| AccountRef::new(it.name(), record.account.as_deref()));
        if let Some(home) = account.and_then(|it| self.accounts.folder(&it)) {
            session.account_home.get_or_init(|| home);
        }
        if let Some(group) = guest {
            session.guest.get_or_init(|| (group, tokio::time::Instant::now()));
        }
        if let Some(exit) = record.exit {
            // Replayed statuses would start its last turn over.
            session.pane.take_statuses();
            session.observe(Evidence::Exit(exit));
        }
        self.sessions.lock().insert(id.clone(), session.clone());
        tokio::spawn(self.clone().tend(session.clone()));
        Ok(session)
    }

    async fn tend(self, session: Arc<Session>) {
        let companion = async {
            if let Some(adapter) = session.adapter {
                adapter.accompany(session.clone()).await;
            }
        };
        tokio::select! {
            biased;
            () = described::follow(&session, self.inventory.manifests()) => {}
            _ = async { tokio::join!(session.follow(), trust::accept_dialog(&session), companion) } => {}
            _ = async { tokio::join!(self.inboxes.serve(&session), permissions::enforce(&self.base, &session)) } => {}
            () = self.see_out(&session) => {}
            () = session.ended() => {}
        }
        // Another agent may have the pane by now.
        self.sessions.lock().retain(|_, other| !Arc::ptr_eq(other, &session));
        session.hooks.release_all();
        self.inboxes.close(session.id()).await;
        wiring::remove(&session.folder).await;
    }

    /// Returns when the pane has gone. It stays after a failure, or if it belongs to a task.
    async fn see_out(&self, session: &Session) {
        let id = session.id().clone();
        let mut changes = self
            .base
            .state
            .subscribe(move |change| matches!(change, NodeChange::Pane(pane, _) if *pane == id));
        while let Some(record) = self.record(session.id()) {
            if let Some(exit) = record.exit {
                session.observe(Evidence::Exit(exit));
                if exit.code == Some(0) && record.kind == PaneKind::Agent && record.task.is_none() {
                    tokio::time::sleep(LINGER).await;
                    // It fails only if someone closed it first.
                    let _ = self.panes.close(session.id()).await;
                }
            }
            changes.next().await;
        }
    }
}

fn program_name(command: &str) -> &str {
    let program = Path::new(command.split(' ').next().unwrap_or_default());
    program.file_name().and_then(|name| name.to_str()).unwrap_or("agent")
}
