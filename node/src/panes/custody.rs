//! Taking panes over from the keeper when the node starts, and handing them to a new keeper when
//! the old one dies.

use std::{collections::HashMap, sync::Arc};

use muster_shared::{
    Context, PaneId, Result, Timestamp,
    backoff::Backoff,
    screen::Size,
    state::{Exit, Pane},
};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use super::{Inner, Life, LivePane, Panes, Typists, environment, records, saver};
use crate::{
    Base,
    keeper::{Event, Held, Keeper, Program},
    linux,
};

/// The keeper's name for the file that [`Typists`] writes.
const TYPISTS: &str = "typists";
/// Before a pane's id, the keeper's name for input that its program had yet to read.
const UNREAD: &str = "unread ";

impl Panes {
    pub async fn start(base: Base, restart: Option<Program>) -> Result<Self> {
        environment::prepare(&base.home)?;
        saver::prepare(&base.home)?;
        let mut stored = records::load(&base).await?;
        let (keeper, held, events) = Keeper::connect(&base.home).await?;
        let mut held: HashMap<_, _> =
            held.into_iter().map(|held| (held.entry.id.clone(), held)).collect();
        let typists =
            Typists::open(held.remove(TYPISTS).and_then(|mut held| held.descriptors.pop()))?;
        let unread: Vec<_> = held.extract_if(|id, _| id.starts_with(UNREAD)).collect();
        let panes = Self(Arc::new(Inner {
            base,
            keeper: watch::Sender::new(keeper),
            restart: Mutex::new(restart),
            live: Mutex::default(),
            spawning: Default::default(),
            closing: Default::default(),
            typists,
            background: background_runtime()?,
        }));
        panes.brief_keeper().await?;
        let history = panes.history_lines();
        let mut behind = Vec::new();
        for (id, held) in held {
            let id = PaneId::from(id);
            let at_spawn = || serde_json::from_slice(&held.entry.metadata.0).unwrap_or_default();
            let record = stored.remove(&id).unwrap_or_else(at_spawn);
            let has_spool = held.entry.spooled.iter().any(|spooled| !spooled.0.is_empty());
            let pane = panes.adopt(id, record, held, history);
            behind.extend(has_spool.then_some(pane));
        }
        for (name, held) in unread {
            let pane = panes.get(&name[UNREAD.len()..].into());
            if let Some(keyboard) = pane.ok().and_then(|pane| pane.keyboard()) {
                let _ = keyboard.type_bytes(&held.entry.metadata.0);
            }
            panes.keeper().release(name).await?;
        }
        // The keeper has let go of what it spooled, which may be hours of output.
        for pane in behind {
            saver::save(&pane).await;
        }
        // No keeper has these: they had exited, or the machine has restarted since.
        for (id, mut record) in stored {
            record.exit.get_or_insert(Exit { code: None, at: Timestamp::now() });
            let screen = saver::restore(&panes.0.base.home, &id, record.size, history);
            panes.admit(id, record, screen, None);
        }
        tokio::spawn(records::follow(panes.0.base.clone()));
        tokio::spawn(panes.clone().follow_keeper(events));
        Ok(panes)
    }

    fn adopt(&self, id: PaneId, mut record: Pane, held: Held, history: usize) -> Arc<LivePane> {
        let Held { entry, mut descriptors } = held;
        let terminal = descriptors.pop();
        if let Some(Ok(size)) = terminal.as_ref().map(rustix::termios::tcgetwinsize) {
            record.size = Size::new(size.ws_col, size.ws_row).clamped();
        }
        record.pid = entry.pid;
        let screen = saver::restore(&self.0.base.home, &id, record.size, history);
        let pane = self.admit(id, record, screen, terminal);
        // Before any task runs, so the spooled output comes ahead of what is read next.
        entry.spooled.iter().for_each(|spooled| _ = pane.feed(&spooled.0));
        match entry.exit_code {
            Some(code) => pane.move_on(Life::Exited(Some(code))),
            None if !entry.is_child => watch_orphan(pane.clone()),
            None => {}
        }
        pane
    }

    /// Leaves the rest of a paste for the next node to type.
    pub(super) async fn hand_over_input(&self, pane: &LivePane) {
        let unread = pane.keyboard().map(|keyboard| keyboard.take_backlog()).unwrap_or_default();
        if !unread.is_empty()
            && let Err(failure) =
                self.keeper().hold_bytes(format!("{UNREAD}{}", pane.id()), unread).await
        {
            tracing::warn!("pane {} lost input: {failure}", pane.id());
        }
    }

    /// The node is stopping on purpose, and the keeper should leave it stopped.
    pub async fn stop_supervision(&self) {
        *self.0.restart.lock() = None;
        let _ = self.keeper().supervise(None).await;
    }

    async fn brief_keeper(&self) -> Result<()> {
        let restart = self.0.restart.lock().clone();
        self.keeper().supervise(restart).await?;
        self.keeper().hold(TYPISTS.to_owned(), None, self.0.typists.file()).await
    }

    async fn follow_keeper(self, mut events: mpsc::UnboundedReceiver<Event>) {
        loop {
            while let Some(Event::Exited { id, code }) = events.recv().await {
                let id = PaneId::from(id);
                if self.get(&id).is_err() {
                    // A quick program can exit before `create` has heard that it started.
                    drop(self.0.spawning.write().await);
                }
                if let Ok(pane) = self.get(&id) {
                    pane.move_on(Life::Exited(Some(code)));
                }
            }
            tracing::warn!("the keeper died; its panes go to a new one");
            let _no_spawns = self.0.spawning.write().await;
            self.all().into_iter().filter(|pane| pane.is_running()).for_each(watch_orphan);
            let mut backoff = Backoff::default();
            events = loop {
                match self.replace_keeper().await {
                    Ok(events) => break events,
                    Err(failure) => tracing::warn!("{failure}"),
                }
                backoff.pause().await;
            };
        }
    }

    async fn replace_keeper(&self) -> Result<mpsc::UnboundedReceiver<Event>> {
        let (keeper, _, events) = Keeper::connect(&self.0.base.home).await?;
        self.0.keeper.send_replace(keeper.clone());
        for pane in self.all() {
            // One that is on its way out may have been released already, and would be kept for ever.
            let stays = *pane.life.borrow() == Life::Running;
            if let Some(terminal) = pane.terminal().filter(|_| stays) {
                keeper.hold(pane.id().to_string(), Some(pane.pid()), terminal).await?;
            }
        }
        self.brief_keeper().await.map(|()| events)
    }
}

/// The program's parent died, so its exit can be seen but not its code.
fn watch_orphan(pane: Arc<LivePane>) {
    tokio::spawn(async move {
        // A terminal has a session only while its leader lives, which rules out a reused pid.
        if pane.terminal().is_some_and(|terminal| rustix::termios::tcgetsid(terminal).is_ok()) {
            linux::exit_of(pane.pid()).await;
        }
        pane.move_on(Life::Exited(None));
    });
}

fn background_runtime() -> Result<tokio::runtime::Handle> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build();
    let runtime = runtime.attempting("start a runtime")?;
    let handle = runtime.handle().clone();
    let run = move || runtime.block_on(std::future::pending::<()>());
    std::thread::Builder::new()
        .name("hidden panes".into())
        .spawn(run)
        .attempting("start a thread")?;
    Ok(handle)
}
