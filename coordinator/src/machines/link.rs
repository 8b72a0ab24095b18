//! One connection to a node, for as long as it lasts.

use std::time::Duration;

use muster_shared::{
    Failure, MachineId, Result,
    methods::{NodeAccounts, NodeConfigure},
    rpc::{Connection, Effect, Header, Method, Target},
    text::one_line,
};
use tokio::{
    sync::{Mutex, watch},
    time::Instant,
};

/// An answer goes out after this long even if the node never publishes what it did.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(10);

pub struct NodeLink {
    machine: MachineId,
    connection: Connection,
    platform: String,
    opened: Instant,
    /// The node's revision that the mirror shows; `None` before its first snapshot.
    mirrored: watch::Sender<Option<u64>>,
    /// What the node was last sent.
    pub configured: Mutex<Option<NodeConfigure>>,
    pub accounts: Mutex<Option<NodeAccounts>>,
}

impl NodeLink {
    pub(super) fn new(machine: MachineId, connection: Connection, platform: &str) -> Self {
        Self {
            machine,
            connection,
            platform: one_line(platform, 40),
            opened: Instant::now(),
            mirrored: watch::Sender::new(None),
            configured: Mutex::default(),
            accounts: Mutex::default(),
        }
    }

    pub fn machine(&self) -> &MachineId {
        &self.machine
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(super) fn platform(&self) -> &str {
        &self.platform
    }

    pub(super) fn opened(&self) -> Instant {
        self.opened
    }

    pub(super) fn close(&self) {
        self.connection.link().close();
    }

    pub fn is_closed(&self) -> bool {
        self.connection.link().is_closed()
    }

    pub(super) fn set_mirrored(&self, revision: u64) {
        self.mirrored.send_replace(Some(revision));
    }

    /// Returns once the mirror shows the node's `revision`, or cannot be expected to.
    pub async fn catch_up(&self, revision: u64) {
        let mut mirrored = self.mirrored.subscribe();
        tokio::select! {
            biased;
            _ = mirrored.wait_for(|reached| *reached >= Some(revision)) => {}
            () = self.connection.link().closed() => {}
            () = tokio::time::sleep(LONGEST_CATCH_UP) => {}
        }
    }

    /// A call of the coordinator's own, about the machine.
    pub async fn call<M: Method>(&self, request: &M) -> Result<M::Reply> {
        self.call_under(&Header::new(M::INFO, Target::machine(&self.machine)), request).await
    }

    /// Returns once the mirror shows what the call did.
    pub async fn call_under<M: Method>(&self, header: &Header, request: &M) -> Result<M::Reply> {
        let answered = self.connection.begin(header, request).await.map_err(tidy)?;
        if M::INFO.effect != Effect::Read {
            self.catch_up(answered.revision).await;
        }
        Ok(answered.reply)
    }
}

/// A node's failure may be stored and shown, so it is bounded like the rest of what it says.
pub(super) fn tidy(Failure { code, message, hint }: Failure) -> Failure {
    Failure { code, message: one_line(&message, 2000), hint: hint.map(|hint| one_line(&hint, 500)) }
}
