//! Everything that waits on the network, each on a task of its own, reporting back as [`Event`]s.

mod feed;
pub mod notices;
pub mod requests;
mod typist;

pub use feed::{Feed, Receipt};
use muster_shared::{
    Code, Failure, PaneId, Result,
    backoff::Backoff,
    methods::{FleetWatch, Server, ServerInfo},
    rpc::{Connection, Inbox, Target},
    screen::Frame,
    state::{FleetChange, FleetState, Replica, Tables, Update},
};
use requests::{JobId, Outcome};
use tokio::sync::{mpsc, watch};
pub use typist::Typist;

use crate::session::Session;

/// When this many events are unhandled, their senders wait.
const EVENTS: usize = 64;

pub enum Event {
    Connected(Server),
    Lost(Failure),
    Changes(Vec<FleetChange>),
    Subscribed(PaneId),
    Frame(PaneId, Frame, Receipt),
    /// The pane cannot be shown just now.
    Unavailable(PaneId, Failure),
    Warning(String),
    Progress(JobId, String),
    Finished(JobId, Result<Outcome>),
}

/// The way to the coordinator, whichever connection that is at the moment.
#[derive(Clone)]
pub struct Net {
    session: Session,
    connection: watch::Receiver<Option<Connection>>,
    events: mpsc::Sender<Event>,
    /// Names this client's typing across reconnects.
    typist: u64,
}

pub struct Started {
    pub net: Net,
    pub events: mpsc::Receiver<Event>,
    pub server: Server,
    pub state: FleetState,
}

impl Net {
    /// Returns with the first snapshot. From then on it reconnects by itself.
    pub async fn start(session: Session, connection: Connection) -> Result<Started> {
        let (server, mut updates) = subscribe(&connection).await?;
        let (mut replica, mut state) = (Replica::<FleetState>::default(), FleetState::default());
        while replica.revision().is_none() {
            for change in replica.accept(updates.next().await?)? {
                state.apply(change);
            }
        }
        let (current, watched) = watch::channel(Some(connection));
        let (sender, events) = mpsc::channel(EVENTS);
        let net = Self { session, connection: watched, events: sender, typist: fastrand::u64(..) };
        tokio::spawn(net.clone().mirror(current, replica, updates));
        Ok(Started { net, events, server, state })
    }

    async fn mirror(
        self,
        current: watch::Sender<Option<Connection>>,
        mut replica: Replica<FleetState>,
        mut updates: Updates,
    ) {
        let mut backoff = Backoff::default();
        loop {
            let mut failure = loop {
                match updates.next().await.and_then(|update| replica.accept(update)) {
                    Ok(changes) if changes.is_empty() => {}
                    Ok(changes) => self.report(Event::Changes(changes)).await,
                    Err(failure) => break failure,
                }
                backoff.reset();
            };
            current.send_replace(None);
            updates = loop {
                self.report(Event::Lost(failure)).await;
                backoff.pause().await;
                let attempt = async {
                    let connection = self.session.connect().await?;
                    Ok((subscribe(&connection).await?, connection))
                };
                match attempt.await {
                    Ok(((server, updates), connection)) => {
                        current.send_replace(Some(connection));
                        self.report(Event::Connected(server)).await;
                        break updates;
                    }
                    Err(cause) => failure = cause,
                }
            };
        }
    }

    async fn report(&self, event: Event) {
        // Nobody listens only while the TUI is exiting.
        let _ = self.events.send(event).await;
    }

    /// Waits until there is one.
    async fn connected(&mut self) -> Result<Connection> {
        let current = self.connection.wait_for(Option::is_some).await;
        current.ok().and_then(|connection| connection.clone()).ok_or_else(offline)
    }
}

fn offline() -> Failure {
    Failure::new(Code::Offline, "the coordinator cannot be reached")
        .hint("try again once Muster has reconnected")
}

struct Updates {
    inbox: Inbox<Update<FleetChange>>,
    _staying: muster_shared::rpc::Outbox<muster_shared::rpc::Nothing>,
}

impl Updates {
    async fn next(&mut self) -> Result<Update<FleetChange>> {
        let update = self.inbox.next().await?;
        update.ok_or_else(|| Failure::new(Code::LinkLost, "the coordinator closed the link"))
    }
}

async fn subscribe(connection: &Connection) -> Result<(Server, Updates)> {
    let (server, ((), inbox, _staying)) = tokio::try_join!(
        connection.call(Target::Fleet, &ServerInfo {}),
        connection.stream(Target::Fleet, &FleetWatch {}),
    )?;
    Ok((server, Updates { inbox, _staying }))
}
