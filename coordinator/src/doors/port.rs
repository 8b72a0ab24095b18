//! The network port: closed until someone asks for it, then remembered.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use muster_shared::{
    Code, Result,
    identity::Identity,
    link::quic::Listener,
    methods::ServerListen,
    state::Transport,
    store::{Json, Store},
};
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Mutex, Semaphore},
    time::Instant,
};

use super::addresses;
use crate::Coordinator;

const SCHEMA: &[&str] = &["CREATE TABLE port (id INTEGER PRIMARY KEY, choice TEXT NOT NULL)"];
/// Past this many peers that have not yet been admitted, more are refused, and dial again.
const MOST_STRANGERS: usize = 512;
/// How long a closed port may take to let go of its socket.
const RELEASE_TIME: Duration = Duration::from_secs(5);

pub struct Port {
    store: Store,
    state: Mutex<State>,
}

struct State {
    choice: Choice,
    listener: Option<Listener>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Choice {
    listen: Option<SocketAddr>,
    advertise: Option<String>,
}

impl Port {
    pub async fn open(store: &Store) -> Result<Self> {
        store.migrate("port", SCHEMA).await?;
        let saved = store.run(|db| {
            db.query_row("SELECT choice FROM port", [], |row| row.get::<_, Json<_>>(0)).optional()
        });
        let choice = saved.await?.map(|json| json.0).unwrap_or_default();
        Ok(Self { store: store.clone(), state: Mutex::new(State { choice, listener: None }) })
    }

    pub async fn address(&self) -> Option<SocketAddr> {
        self.state.lock().await.choice.listen
    }

    /// What other machines dial. Empty while there is no port.
    pub async fn addresses(&self) -> Vec<String> {
        let Choice { listen, advertise } = self.state.lock().await.choice.clone();
        match (listen, advertise) {
            (None, _) => Vec::new(),
            (Some(_), Some(advertised)) => vec![advertised],
            (Some(listen), None) => {
                let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
                let found = addresses::reachable(listen, interfaces.iter().map(|i| i.ip()));
                found.iter().map(ToString::to_string).collect()
            }
        }
    }

    /// Opens, moves or closes the port. A failure leaves it as it was.
    pub async fn change(&self, coordinator: &Arc<Coordinator>, wish: ServerListen) -> Result<()> {
        let mut state = self.state.lock().await;
        let advertise = match wish.advertise.as_deref() {
            None => state.choice.advertise.clone(),
            Some("off") => None,
            Some(text) => Some(addresses::parse_advertise(text)?),
        };
        let before = state.choice.listen;
        let listen = match wish.listen.as_deref() {
            None => before,
            Some("off") => None,
            Some(text) => {
                let asked = addresses::parse_listen(text).await?;
                // Asking for any port a second time must not strand those who know the first.
                let kept = before.filter(|before| asked.port() == 0 && asked.ip() == before.ip());
                Some(kept.unwrap_or(asked))
            }
        };
        if listen != before || state.listener.is_none() {
            state.move_to(listen, coordinator).await?;
        }
        state.choice.advertise = advertise;
        let choice = Json(state.choice.clone());
        self.store.run(|db| db.execute("REPLACE INTO port VALUES (1, ?)", [choice])).await.map(drop)
    }

    pub async fn close(&self) {
        self.state.lock().await.close().await;
    }
}

impl State {
    async fn move_to(
        &mut self,
        to: Option<SocketAddr>,
        coordinator: &Arc<Coordinator>,
    ) -> Result<()> {
        let Some(to) = to else {
            self.close().await;
            self.choice.listen = None;
            return Ok(());
        };
        let identity = &coordinator.identity;
        let open = self.choice.listen.filter(|_| self.listener.is_some());
        let listener = match (Listener::bind(to, identity), open) {
            // What is in the way may be our own socket, on the same port at an overlapping address.
            (Err(failure), Some(old)) if failure.code == Code::Conflict && overlap(old, to) => {
                self.close().await;
                match bind_once_released(to, identity).await {
                    Ok(listener) => listener,
                    Err(failure) => {
                        self.serve(bind_once_released(old, identity).await?, coordinator)?;
                        return Err(failure);
                    }
                }
            }
            (bound, _) => bound?,
        };
        self.close().await;
        self.serve(listener, coordinator)
    }

    fn serve(&mut self, listener: Listener, coordinator: &Arc<Coordinator>) -> Result<()> {
        self.choice.listen = Some(listener.address()?);
        self.listener = Some(listener.clone());
        tokio::spawn(accept(listener, coordinator.clone()));
        Ok(())
    }

    async fn close(&mut self) {
        if let Some(listener) = self.listener.take() {
            listener.close().await;
        }
    }
}

fn overlap(a: SocketAddr, b: SocketAddr) -> bool {
    a.port() == b.port() && (a.ip().is_unspecified() || b.ip().is_unspecified())
}

async fn bind_once_released(address: SocketAddr, identity: &Identity) -> Result<Listener> {
    let deadline = Instant::now() + RELEASE_TIME;
    loop {
        match Listener::bind(address, identity) {
            Err(failure) if failure.code == Code::Conflict && Instant::now() < deadline => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn accept(listener: Listener, coordinator: Arc<Coordinator>) {
    let strangers = Arc::new(Semaphore::new(MOST_STRANGERS));
    while let Some(handshake) = listener.accept().await {
        let Ok(place) = strangers.clone().try_acquire_owned() else { continue };
        let coordinator = coordinator.clone();
        tokio::spawn(async move {
            super::enter(coordinator, handshake.await, Transport::Quic).await;
            drop(place);
        });
    }
}
