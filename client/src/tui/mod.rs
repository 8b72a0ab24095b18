//! The TUI. One task handles every event and draws; whatever waits on the network has its own.

mod actions;
mod app;
mod chrome;
mod dialogs;
mod display;
mod fleet;
mod layout;
mod memory;
mod net;
mod pane;
mod terminal;

use std::time::Instant;

use app::App;
use muster_shared::{
    Code, Context, Failure, PaneId, Result,
    methods::PaneList,
    rpc::{Connection, Target},
};
use net::{Event, Net, Started};
use terminal::{Keys, Output};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

use crate::session::Session;

#[derive(Clone, Debug, Default)]
pub struct Start {
    /// Start with the keyboard in this pane.
    pub pane: Option<String>,
    /// The machine that the pane is on; without a pane, the one to start on.
    pub machine: Option<String>,
    /// Show only the pane, and end when it does.
    pub attach: bool,
}

pub async fn run(session: Session, start: Start) -> Result<()> {
    terminal::require()?;
    let connection = session.connect().await?;
    let (pane, Started { net, events, server, state }) = tokio::try_join!(
        find_pane(&connection, &start),
        Net::start(session.clone(), connection.clone())
    )?;
    drop(connection);
    let fleet = fleet::Fleet::new(state, server);
    let page = app::first_page(&fleet, pane, start.machine.as_deref())?;
    let (keys, output) = terminal::take_over()?;
    let app = App::new(&session, net, fleet, page, start.attach);
    // On a task, because waking the future that a runtime blocks on costs a system call.
    tokio::spawn(serve(app, keys, output, events)).await.attempting("run the TUI")?
}

async fn find_pane(connection: &Connection, start: &Start) -> Result<Option<PaneId>> {
    let Some(pane) = start.pane.clone() else { return Ok(None) };
    let target = Target::Pane { pane, machine: start.machine.clone() };
    let row = connection.call(target, &PaneList {}).await?.pop();
    let missing =
        || Failure::new(Code::NotFound, "there is no such pane").hint("see `muster pane list`");
    let row = row.ok_or_else(missing)?;
    if start.attach && row.pane.exit.is_some() {
        return Err(Failure::new(Code::Invalid, format!("the program in {} has exited", row.id))
            .hint(format!("see what it left with `muster --pane {}`", row.id)));
    }
    Ok(Some(row.id))
}

async fn serve(
    mut app: App,
    keys: Keys,
    mut output: Output,
    events: mpsc::Receiver<Event>,
) -> Result<()> {
    let served = handle_events(&mut app, keys, &mut output, events).await;
    drop(output);
    app.leave().await;
    served
}

async fn handle_events(
    app: &mut App,
    mut keys: Keys,
    output: &mut Output,
    mut events: mpsc::Receiver<Event>,
) -> Result<()> {
    let listen = |kind| signal(kind).attempting("listen for signals");
    let mut resized = listen(SignalKind::window_change())?;
    let mut terminated = listen(SignalKind::terminate())?;
    let mut interrupted = listen(SignalKind::interrupt())?;
    let mut hung_up = listen(SignalKind::hangup())?;
    let mut timer = std::pin::pin!(tokio::time::sleep_until(Instant::now().into()));
    let mut armed_for = None;
    app.resize(output.size());
    while !app.is_leaving() {
        let mut deadline = None;
        if !output.is_behind() {
            app.draw(output.buffer());
            if output.flush().is_err() {
                break;
            }
        }
        if !output.is_behind() {
            app.drawn();
            deadline = app.deadline();
        }
        // A timer that fires early is harmless, and leaving it saves work for each key.
        if let Some(deadline) = deadline.filter(|at| armed_for.is_none_or(|armed| *at < armed)) {
            timer.as_mut().reset(deadline.into());
            armed_for = Some(deadline);
        }
        tokio::select! {
            biased;
            _ = terminated.recv() => break,
            _ = interrupted.recv() => break,
            _ = hung_up.recv() => break,
            _ = resized.recv() => app.resize(output.size()),
            read = keys.next() => match read {
                Some(inputs) => inputs.into_iter().for_each(|input| app.input(input)),
                None => break,
            },
            written = output.catch_up(), if output.is_behind() => match written {
                Ok(()) => app.drawn(),
                Err(_) => break,
            },
            () = &mut timer, if armed_for.is_some() => {
                armed_for = None;
                app.tick(Instant::now());
            }
            Some(event) = events.recv() => {
                app.event(event);
                while let Ok(event) = events.try_recv() {
                    app.event(event);
                }
            }
        }
    }
    Ok(())
}
