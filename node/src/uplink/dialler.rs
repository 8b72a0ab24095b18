//! Joining a coordinator, and getting back to it for ever after.

use std::sync::Arc;

use muster_shared::{
    Code, Failure, Home, Result,
    backoff::Backoff,
    identity::{Identity, Membership},
    link::{Link, local, tunnel},
    rpc::{Connection, Hello, Incoming, Party, Route, Router, Welcome},
    store::Store,
    text,
};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::{Status, unreachable};
use crate::{Call, Node, Options, settings};

const PROFILE: &str = "profile";

/// What the node was told to call itself.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Profile {
    name: Option<String>,
    labels: Vec<(String, String)>,
}

struct Remote {
    membership: Membership,
    identity: Identity,
}

pub(crate) struct Dialler {
    home: Home,
    hello: Hello,
    /// `None` for the node beside the coordinator.
    remote: Option<Arc<Remote>>,
    /// Tunnels that the coordinator opened through ssh.
    bridged: mpsc::Receiver<Link>,
    /// From joining, not yet served.
    first: Option<(Connection, Welcome)>,
}

impl Dialler {
    /// With a token for a new coordinator this joins it, and remembers nothing if that fails.
    pub async fn prepare(home: &Home, store: &Store, options: Options) -> Result<Self> {
        let mut profile: Profile = settings::load(store, PROFILE).await?;
        options.name.iter().try_for_each(|name| text::check_name("machine", name))?;
        profile.name = options.name.or(profile.name);
        if !options.labels.is_empty() {
            profile.labels = options.labels;
        }
        let mut hello = Hello::new(Party::Node);
        hello.name = profile.name.clone().unwrap_or(hello.name);
        hello.is_name_chosen = profile.name.is_some();
        hello.labels = profile.labels.clone();

        let mut membership = Membership::load(home, Party::Node)?;
        let mut first = None;
        if let Some(token) = options.join {
            let token = token.for_party(Party::Node)?;
            let invited = Membership::from_token(&token);
            hello.secret = Some(token.secret);
            // A service that is always started with its token must come up with the coordinator away.
            if membership.as_ref().is_none_or(|known| known.pins != invited.pins) {
                let link = invited.dial(&Membership::identity(home, Party::Node)?).await?;
                first = Some(hello.say(link).await?);
            }
            invited.save(home, Party::Node)?;
            membership = Some(invited);
        }
        settings::save(store, PROFILE, profile).await?;

        let (arrivals, bridged) = mpsc::channel(1);
        let mut remote = None;
        if let Some(membership) = membership {
            let joined =
                Arc::new(Remote { membership, identity: Membership::identity(home, Party::Node)? });
            let listener = local::Listener::bind(&home.node_tunnel_socket())?;
            tokio::spawn(accept_bridges(listener, joined.clone(), arrivals));
            remote = Some(joined);
        }
        Ok(Self { home: home.clone(), hello, remote, bridged, first })
    }

    pub async fn stay_connected(mut self, node: Arc<Node>, router: Arc<Router<Call>>) {
        let mut status = node.uplink.status.subscribe();
        tokio::select! {
            biased;
            _ = status.wait_for(|status| matches!(status, Status::Stopped)) => {}
            () = self.redial(&node, &router) => {}
        }
    }

    async fn redial(&mut self, node: &Arc<Node>, router: &Arc<Router<Call>>) {
        let status = &node.uplink.status;
        let (mut backoff, mut bridge, mut last_failure) = (Backoff::default(), None, None);
        loop {
            match self.connect(bridge.take()).await {
                Ok((connection, Welcome { name, .. })) => {
                    tracing::info!("connected to the coordinator as {}", text::one_line(&name, 64));
                    (self.hello.secret, last_failure) = (None, None);
                    backoff.reset();
                    status.send_replace(Status::Up {
                        connection: connection.clone(),
                        name,
                        mirrored: false,
                    });
                    let (node, router) = (node.clone(), router.clone());
                    // The coordinator opens a bridge only when it takes this link for dead.
                    tokio::select! {
                        () = connection.serve(move |call| answer(node.clone(), router.clone(), call)) => {}
                        Some(link) = self.bridged.recv() => bridge = Some(link),
                    }
                    connection.link().close();
                    tracing::info!("the link to the coordinator ended");
                    status.send_replace(Status::Down(unreachable()));
                }
                Err(failure) => {
                    if last_failure.replace(failure.clone()).as_ref() != Some(&failure) {
                        tracing::warn!("{failure}");
                    }
                    status.send_replace(Status::Down(failure));
                }
            }
            if bridge.is_none() {
                tokio::select! {
                    () = backoff.pause() => {}
                    () = node.uplink.dial_now.notified() => backoff.reset(),
                    Some(link) = self.bridged.recv() => bridge = Some(link),
                }
            }
        }
    }

    async fn connect(&mut self, bridge: Option<Link>) -> Result<(Connection, Welcome)> {
        if let Some(first) = self.first.take() {
            return Ok(first);
        }
        let link = match (bridge, &self.remote) {
            (Some(link), _) => link,
            (None, None) => local::dial(&self.home.coordinator_socket(), "coordinator")?,
            (None, Some(remote)) => tokio::select! {
                link = remote.membership.dial(&remote.identity) => link?,
                Some(link) = self.bridged.recv() => link,
            },
        };
        self.hello.say(link).await
    }
}

async fn accept_bridges(
    listener: local::Listener,
    remote: Arc<Remote>,
    arrivals: mpsc::Sender<Link>,
) {
    loop {
        let (pipe, remote, arrivals) = (listener.accept().await, remote.clone(), arrivals.clone());
        tokio::spawn(async move {
            match tunnel::dial(pipe, &remote.membership.pins, &remote.identity).await {
                Ok(link) => drop(arrivals.send(link).await),
                Err(failure) => tracing::warn!("a bridge failed: {failure}"),
            }
        });
    }
}

async fn answer(node: Arc<Node>, router: Arc<Router<Call>>, incoming: Incoming) {
    if matches!(incoming.method.route, Route::Machine | Route::Pane) {
        router.dispatch(Call::from_coordinator(node, &incoming.header), incoming).await;
    } else {
        let message = format!("{} is not for a coordinator to call", incoming.method.name);
        incoming.refuse(Failure::new(Code::Forbidden, message)).await;
    }
}
