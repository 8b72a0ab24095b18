//! The node's link to its coordinator, and the calls that are about the node itself.

mod dialler;
mod upgrade;

use std::time::Duration;

pub(crate) use dialler::Dialler;
use muster_shared::{
    Code, Failure, Result,
    config::LiveConfig,
    methods::{NodeConfigure, NodeConnect, NodeWatch},
    rpc::{Connection, Pending, Router},
    state::Part,
    store::Store,
};
use tokio::sync::{Notify, watch};

use crate::{Call, settings};

const WANTED: &str = "wanted";
const CONNECT_PATIENCE: Duration = Duration::from_secs(20);

enum Status {
    Down(Failure),
    Up {
        connection: Connection,
        name: String,
        /// The coordinator has been sent the whole of this machine's state.
        mirrored: bool,
    },
    Stopped,
}

pub(crate) struct Uplink {
    status: watch::Sender<Status>,
    wanted: watch::Sender<NodeConfigure>,
    dial_now: Notify,
    upgraded: Notify,
}

impl Uplink {
    pub async fn new(
        store: &Store,
        config: &LiveConfig,
    ) -> Result<(Self, watch::Receiver<NodeConfigure>)> {
        let remembered: Option<NodeConfigure> = settings::load(store, WANTED).await?;
        remembered.iter().try_for_each(|wanted| config.inherit(&wanted.settings))?;
        let (wanted, receiver) = watch::channel(remembered.unwrap_or_default());
        let status = watch::Sender::new(Status::Down(unreachable()));
        Ok((Self { status, wanted, dial_now: Notify::new(), upgraded: Notify::new() }, receiver))
    }

    pub fn connection(&self) -> Result<Connection> {
        match &*self.status.borrow() {
            Status::Up { connection, .. } => Ok(connection.clone()),
            Status::Down(failure) => Err(Failure { code: Code::Offline, ..failure.clone() }),
            Status::Stopped => Err(unreachable()),
        }
    }

    /// Returns when a new binary is in place.
    pub async fn upgraded(&self) {
        self.upgraded.notified().await;
    }

    /// Closes the link for good.
    pub async fn hang_up(&self) {
        if let Status::Up { connection, .. } = self.status.send_replace(Status::Stopped) {
            connection.link().hang_up().await;
        }
    }
}

fn unreachable() -> Failure {
    Failure::new(Code::Offline, "this node is not connected to its coordinator")
        .hint("it keeps trying; see `muster status` there")
}

pub(crate) fn routes(router: &mut Router<Call>) {
    router.stream(watch_state);
    router.stream(upgrade::receive);
    router.call(configure);
    router.call(connect);
}

async fn watch_state(call: Call, _: NodeWatch, pending: Pending<NodeWatch>) -> Result<()> {
    let mut subscription = call.node.base.state.subscribe(|_| true);
    let (mut updates, subscriber) = pending.accept(()).await?;
    let mut part = Part::Snapshot;
    while part == Part::Snapshot {
        let update = subscription.next().await;
        updates.send(&update).await?;
        part = update.part;
    }
    call.node.uplink.status.send_modify(|status| {
        if let Status::Up { mirrored, .. } = status {
            *mirrored = true;
        }
    });
    subscription.serve((updates, subscriber)).await
}

async fn configure(Call { node, .. }: Call, wanted: NodeConfigure) -> Result<()> {
    if *node.uplink.wanted.borrow() != wanted {
        node.base.config.inherit(&wanted.settings)?;
        settings::save(&node.base.store, WANTED, wanted.clone()).await?;
        node.uplink.wanted.send_replace(wanted);
    }
    Ok(())
}

async fn connect(Call { node, .. }: Call, _: NodeConnect) -> Result<String> {
    let name_if_ready = |status: &Status| match status {
        Status::Up { connection, name, mirrored: true } if !connection.link().is_closed() => {
            Some(name.clone())
        }
        _ => None,
    };
    let mut status = node.uplink.status.subscribe();
    node.uplink.dial_now.notify_one();
    let ready = status.wait_for(|status| name_if_ready(status).is_some());
    drop(tokio::time::timeout(CONNECT_PATIENCE, ready).await);
    let name = name_if_ready(&status.borrow());
    name.ok_or_else(|| node.uplink.connection().err().unwrap_or_else(unreachable))
}
