//! Panes: programs on terminals that outlive every Muster process.

mod alerts;
mod custody;
mod environment;
mod floor;
mod handlers;
mod keyboard;
mod lateness;
mod live;
mod pacer;
mod pump;
mod records;
mod saver;
mod tail;
mod tree;
mod typing;
mod typists;
mod viewer;

use std::{collections::HashMap, ffi::OsString, os::fd::OwnedFd, path::PathBuf, sync::Arc};

pub(crate) use floor::HeldKeys;
pub(crate) use handlers::routes;
use live::Life;
pub(crate) use live::LivePane;
use muster_shared::{
    Code, Context, Failure, PaneId, Result, Timestamp,
    screen::Size,
    state::{Exit, NodeChange, Pane},
    text,
};
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::watch};
use typists::Typists;

use crate::{
    Base,
    keeper::{Keeper, Program, Wiring},
    paths,
    screen::Screen,
};

const MOST_PANES: usize = 4096;
/// Wide enough for what agents draw, until someone looks and gives it their own size.
const UNSEEN_SIZE: Size = Size::new(120, 40);

#[derive(Default)]
pub(crate) struct PaneSpec {
    pub id: PaneId,
    pub command: Vec<String>,
    pub cwd: PathBuf,
    /// Added to the node's environment.
    pub env: Vec<(String, String)>,
    /// Left out of the node's environment.
    pub unset: &'static [&'static str],
    pub size: Option<Size>,
    /// Keep the pane after its program exits.
    pub keep: bool,
    /// Its name, kind, branch, task, owner, creator and agent, and any plainer form of its
    /// command. The rest is filled in.
    pub record: Pane,
}

#[derive(Clone)]
pub(crate) struct Panes(Arc<Inner>);

struct Inner {
    base: Base,
    keeper: watch::Sender<Keeper>,
    /// What the keeper runs if this node dies.
    restart: Mutex<Option<Program>>,
    live: Mutex<HashMap<PaneId, Arc<LivePane>>>,
    /// Held for reading while a program is being spawned and is not yet in `live`.
    spawning: tokio::sync::RwLock<()>,
    /// Held for reading until a pane that is being closed has left the keeper too.
    closing: tokio::sync::RwLock<()>,
    typists: Typists,
    /// Parses the panes that nobody is watching, so that their floods never delay an echo.
    background: Handle,
}

impl Panes {
    pub async fn create(&self, spec: PaneSpec) -> Result<Arc<LivePane>> {
        let PaneSpec { id, command, cwd, env, unset, size, keep, record } = spec;
        let _spawning = self.0.spawning.read().await;
        self.check_room(&id, record.name.as_deref())?;
        let size = size.unwrap_or(UNSEEN_SIZE).clamped();
        let shown = if record.command.is_empty() { &command.join(" ") } else { &record.command };
        let mut record = Pane {
            command: text::one_line(shown, 200),
            cwd: cwd.to_string_lossy().into_owned(),
            size,
            keep,
            created: Timestamp::now(),
            ..record
        };
        let environment = environment::for_pane(&self.0.base.home, &id, &cwd, unset, env);
        let program = Program::new(resolve(command, &cwd)?, &cwd, environment);
        // The keeper has the record from the start, so a crash just now leaves no nameless program.
        let metadata = serde_json::to_vec(&record).attempting("encode a pane")?;
        let wiring = Wiring::Terminal { cols: size.cols, rows: size.rows };
        let mut held = self.keeper().spawn(id.to_string(), program, wiring, metadata).await?;
        record.pid = held.entry.pid;
        Ok(self.admit(id, record, Screen::new(size, self.history_lines()), held.descriptors.pop()))
    }

    fn check_room(&self, id: &PaneId, name: Option<&str>) -> Result<()> {
        name.map(check_pane_name).transpose()?;
        let live = self.0.live.lock();
        if live.contains_key(id) {
            return Err(Failure::new(Code::Conflict, format!("pane {id} already exists")));
        }
        if live.len() >= MOST_PANES {
            return Err(Failure::new(
                Code::TooLarge,
                format!("this machine has {MOST_PANES} panes"),
            )
            .hint("close some with `muster pane close`"));
        }
        Ok(())
    }

    /// Publishes a pane and starts tending it. Without a terminal it is only a screen to read.
    fn admit(
        &self,
        id: PaneId,
        record: Pane,
        screen: Screen,
        terminal: Option<OwnedFd>,
    ) -> Arc<LivePane> {
        let pane =
            Arc::new(LivePane::new(id.clone(), record.pid, screen, terminal, &self.0.base.home));
        self.0.live.lock().insert(id.clone(), pane.clone());
        self.0.base.state.publish([NodeChange::Pane(id, Some(record))]);
        if pane.is_running() {
            tokio::spawn(pump::tend(self.clone(), pane.clone()));
            alerts::follow(self, &pane);
        }
        pane
    }

    pub fn get(&self, id: &PaneId) -> Result<Arc<LivePane>> {
        self.0.live.lock().get(id).cloned().ok_or_else(|| {
            Failure::new(Code::NotFound, format!("there is no pane {id}"))
                .hint("see `muster pane list`")
        })
    }

    /// The running pane whose program leads this session.
    pub fn led_by(&self, session: u32) -> Option<PaneId> {
        let live = self.0.live.lock();
        live.values()
            .find(|pane| pane.pid() == session && pane.is_running())
            .map(|pane| pane.id().clone())
    }

    /// Changes a pane's record, which is published and outlives the node.
    pub fn edit(&self, id: &PaneId, change: impl FnOnce(&mut Pane)) {
        self.0.base.state.update(|state| {
            let mut record = state.panes.get(id)?.clone();
            change(&mut record);
            Some(NodeChange::Pane(id.clone(), Some(record)))
        });
    }

    fn record<T>(&self, id: &PaneId, look: impl FnOnce(&Pane) -> T) -> Option<T> {
        self.0.base.state.read(|state| state.panes.get(id).map(look))
    }

    fn resize(&self, pane: &LivePane, size: Size) {
        let size = size.clamped();
        if pane.resize(size) {
            self.edit(pane.id(), |record| record.size = size);
        }
    }

    /// Ends the pane's whole process tree. A kept pane stays, exited.
    pub async fn terminate(&self, id: &PaneId) -> Result<()> {
        let pane = self.get(id)?;
        tree::end(std::slice::from_ref(&pane)).await;
        pane.tended().await;
        Ok(())
    }

    /// Ends the pane's whole process tree and removes it.
    pub async fn close(&self, id: &PaneId) -> Result<()> {
        let _closing = self.0.closing.read().await;
        self.close_each(&[self.get(id)?]).await;
        Ok(())
    }

    /// Finishes the starts and closes that are under way. Later ones wait for ever, since the
    /// process is about to end.
    pub async fn seal(&self) {
        std::mem::forget(self.0.spawning.write().await);
        std::mem::forget(self.0.closing.write().await);
    }

    pub async fn close_all(&self) {
        self.close_each(&self.all()).await;
    }

    async fn close_each(&self, panes: &[Arc<LivePane>]) {
        // Others must see a closed pane go, not see its program fail.
        panes.iter().for_each(|pane| pane.move_on(Life::Closing));
        tree::end(panes).await;
        for pane in panes {
            pane.move_on(Life::Closed);
            pane.tended().await;
            self.remove(pane).await;
        }
    }

    async fn remove(&self, pane: &Arc<LivePane>) {
        pane.move_on(Life::Closed);
        self.0.live.lock().remove(pane.id());
        self.0.base.state.publish([NodeChange::Pane(pane.id().clone(), None)]);
        saver::discard(pane).await;
        self.release(pane).await;
    }

    /// The program has exited and its last output is on the screen.
    async fn conclude(&self, pane: &Arc<LivePane>, code: Option<i32>) {
        self.edit(pane.id(), |record| record.exit = Some(Exit { code, at: Timestamp::now() }));
        if self.record(pane.id(), |record| record.keep) == Some(true) {
            saver::save(pane).await;
            self.release(pane).await;
        } else {
            self.remove(pane).await;
        }
    }

    /// The keeper is the only other copy of the exit code, so the record is stored first.
    async fn release(&self, pane: &LivePane) {
        records::store(&self.0.base, vec![pane.id().clone()]).await;
        // A keeper that has died holds nothing.
        let _ = self.keeper().release(pane.id().to_string()).await;
        pane.hang_up();
    }

    /// Stops reading every pane and saves it, so that the next node carries on without a gap.
    pub async fn freeze(&self) {
        let panes = self.all();
        panes.iter().for_each(|pane| pane.move_on(Life::Frozen));
        for pane in &panes {
            pane.tended().await;
            self.hand_over_input(pane).await;
        }
        records::store(&self.0.base, panes.iter().map(|pane| pane.id().clone()).collect()).await;
    }

    fn all(&self) -> Vec<Arc<LivePane>> {
        self.0.live.lock().values().cloned().collect()
    }

    fn keeper(&self) -> Keeper {
        self.0.keeper.borrow().clone()
    }

    fn history_lines(&self) -> usize {
        self.0.base.config.get_or_default().panes.history as usize
    }
}

fn check_pane_name(name: &str) -> Result<()> {
    text::check_name("pane", name)?;
    if PaneId::has_shape(name) {
        return Err(Failure::new(Code::Invalid, format!("\"{name}\" looks like a pane's id"))
            .hint("choose another name"));
    }
    Ok(())
}

/// Checked here, since a failed exec shows only as an exit and a missing folder not at all.
fn resolve(command: Vec<String>, cwd: &std::path::Path) -> Result<Vec<OsString>> {
    if !cwd.is_dir() {
        return Err(paths::missing_folder(cwd));
    }
    if let Some(unfit) = command.iter().find(|word| word.contains('\0') || word.len() >= 128 << 10)
    {
        let message = format!("\"{}\" cannot be a program's argument", text::one_line(unfit, 40));
        return Err(
            Failure::new(Code::Invalid, message).hint("keep each under 128 KiB, with no NUL")
        );
    }
    let name = command.first().map_or("", String::as_str);
    let Some(program) = paths::find_program(name, cwd) else {
        let message =
            format!("there is no program \"{}\" on this machine", text::one_line(name, 80));
        return Err(Failure::new(Code::NotFound, message)
            .hint("install it or give its full path; for a shell line, use `-- sh -c '…'`"));
    };
    if let Some(interpreter) = paths::missing_interpreter(&program, cwd) {
        let name = text::one_line(name, 80);
        let message = format!("{name} is a script for {interpreter:?}, which this machine lacks");
        return Err(Failure::new(Code::NotFound, message)
            .hint("install that, or correct the script's first line"));
    }
    Ok(std::iter::once(program.into()).chain(command.into_iter().skip(1).map(Into::into)).collect())
}
