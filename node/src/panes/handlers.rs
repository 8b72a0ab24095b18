//! The `pane.*` methods that answer once.

use std::sync::Arc;

use muster_shared::{
    Context, PaneId, Result,
    methods::{
        PaneCaller, PaneClose, PaneCreate, PaneHistory, PaneMonitor, PaneRead, PaneRename,
        PaneResize, PaneSearch, PaneSendKeys, PaneSendText,
    },
    rpc::Router,
    screen::{Input, Key, KeyCode, Modifiers},
    state::Pane,
};

use super::{LivePane, PaneSpec, alerts, check_pane_name, typing, viewer};
use crate::{Call, paths, screen::Screen};

const MOST_MATCHES: usize = 10_000;
const MOST_HISTORY_ROWS: u16 = 2_000;

pub(crate) fn routes(router: &mut Router<Call>) {
    router.stream(viewer::serve);
    router.stream(typing::serve);
    router.call(create);
    router.call(rename);
    router.call(read);
    router.call(send_text);
    router.call(monitor);
    router.call(async |call: Call, _: PaneCaller| Ok(call.pane()?.id().clone()));
    router.call(async |call: Call, _: PaneClose| call.node.panes.close(call.pane()?.id()).await);
    router.call(async |call: Call, PaneResize { size }| {
        call.pane().map(|pane| call.node.panes.resize(&pane, size))
    });
    router.call(async |call: Call, PaneSendKeys { keys }| {
        let pane = call.pane()?;
        pane.floor_is_free().await;
        keys.into_iter().try_for_each(|key| pane.send_typed(&Input::Key(key)))
    });
    router.call(async |call: Call, PaneHistory { from, count }| {
        let count = count.min(MOST_HISTORY_ROWS);
        off_thread(call.pane()?, move |screen| screen.history(from, count.into())).await
    });
    router.call(async |call: Call, PaneSearch { query }| {
        off_thread(call.pane()?, move |screen| screen.search(&query, MOST_MATCHES)).await
    });
}

/// For work that grows with the history.
async fn off_thread<T: Send + 'static>(
    pane: Arc<LivePane>,
    work: impl FnOnce(&mut Screen) -> T + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(move || pane.with_screen(work)).await.attempting("read the pane")
}

async fn create(call: Call, request: PaneCreate) -> Result<PaneId> {
    let PaneCreate { mut command, cwd, name, size, keep } = request;
    if command.is_empty() {
        let configured = call.node.base.config.get_or_default().panes.shell;
        let shells = [configured, std::env::var("SHELL").unwrap_or_default(), "sh".to_owned()];
        command.extend(shells.into_iter().find(|shell| !shell.is_empty()));
    }
    let record = Pane { name, owner: call.person, created_by: call.origin, ..Pane::default() };
    let cwd = paths::folder(cwd.as_deref())?;
    let spec =
        PaneSpec { id: PaneId::random(), command, cwd, size, keep, record, ..PaneSpec::default() };
    let id = call.node.panes.create(spec).await?.id().clone();
    call.node.agents.watch_terminal(&id);
    Ok(id)
}

async fn rename(call: Call, PaneRename { name }: PaneRename) -> Result<()> {
    check_pane_name(&name)?;
    call.node.panes.edit(call.pane()?.id(), |record| record.name = Some(name));
    Ok(())
}

async fn read(call: Call, PaneRead { history }: PaneRead) -> Result<String> {
    off_thread(call.pane()?, move |screen| {
        let mut text = if history { screen.history_text() } else { String::new() };
        text.extend(screen.lines().into_iter().map(|line| line + "\n"));
        text
    })
    .await
}

async fn send_text(call: Call, PaneSendText { text, enter }: PaneSendText) -> Result<()> {
    let pane = call.pane()?;
    pane.floor_is_free().await;
    pane.send_typed(&Input::Text(text))?;
    if enter {
        pane.send_typed(&Input::Key(Key::new(KeyCode::Enter, Modifiers::NONE)))
    } else {
        Ok(())
    }
}

async fn monitor(call: Call, PaneMonitor { silence, activity }: PaneMonitor) -> Result<()> {
    let (pane, panes) = (call.pane()?, &call.node.panes);
    panes.edit(pane.id(), |record| {
        record.monitor.silence = silence.unwrap_or(record.monitor.silence);
        record.monitor.activity = activity.unwrap_or(record.monitor.activity);
        record.alert = None;
    });
    alerts::follow(panes, &pane);
    Ok(())
}
