//! The coordinator that a node or client has joined, and how to reach it.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Identity, Pin, SshDoor, Token};
use crate::{
    Code, Failure, Home, Result,
    home::{read_json, write_json},
    link::{Link, quic, ssh::SshTarget, tunnel},
    rpc::Party,
};

const FORMAT: u32 = 1;
/// How long QUIC is tried alone before ssh is tried beside it.
const QUIC_HEAD_START: Duration = Duration::from_millis(300);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    format: u32,
    /// `HOST:PORT`. A node with none waits for the coordinator's bridge.
    pub addresses: Vec<String>,
    /// A set, so that the coordinator's key can rotate.
    pub pins: Vec<Pin>,
    pub door: Option<SshDoor>,
    /// A client's way in when UDP does not get through.
    pub via: Option<SshTarget>,
}

impl Membership {
    pub fn new(addresses: Vec<String>, pin: Pin) -> Self {
        Self { format: FORMAT, addresses, pins: vec![pin], door: None, via: None }
    }

    pub fn from_token(token: &Token) -> Self {
        Self { door: token.door.clone(), ..Self::new(token.addresses.clone(), token.pin) }
    }

    pub fn path(home: &Home, party: Party) -> PathBuf {
        home.data(&format!("{}-membership.json", party.name()))
    }

    /// The key that `party` shows from this home.
    pub fn identity(home: &Home, party: Party) -> Result<Identity> {
        home.create()?;
        Identity::load_or_create(&home.data(&format!("{}.key", party.name())))
    }

    /// `None` means that `party` belongs to this home's own coordinator.
    pub fn load(home: &Home, party: Party) -> Result<Option<Self>> {
        let path = Self::path(home, party);
        match read_json::<Self>(&path)? {
            Some(newer) if newer.format > FORMAT => {
                let message = format!("a newer Muster wrote {}", path.display());
                Err(Failure::new(Code::NeedsUpgrade, message).hint("run that version"))
            }
            membership => Ok(membership),
        }
    }

    pub fn save(&self, home: &Home, party: Party) -> Result<()> {
        write_json(&Self::path(home, party), self)
    }

    /// A link by whichever path opens first.
    pub async fn dial(&self, identity: &Identity) -> Result<Link> {
        let direct = quic::dial(&self.addresses, &self.pins, identity);
        let (Some(via), Some(door)) = (&self.via, &self.door) else { return direct.await };
        let bridged = async {
            if !self.addresses.is_empty() {
                tokio::time::sleep(QUIC_HEAD_START).await;
            }
            let pipe = via.open_bridge(&self.bridge_script(door)).await?;
            tunnel::dial(pipe, &self.pins, identity).await
        };
        tokio::pin!(direct, bridged);
        // When both fail, ssh's reason is the one that a person can act on.
        tokio::select! {
            link = &mut direct => match link {
                Ok(link) => Ok(link),
                Err(_) => bridged.await,
            },
            link = &mut bridged => match link {
                Ok(link) => Ok(link),
                Err(failure) => direct.await.map_err(|_| failure),
            },
        }
    }

    fn bridge_script(&self, door: &SshDoor) -> String {
        // The path came in a token, which must not get to choose what runs on the ssh host.
        let is_muster = door.program.starts_with('/') && door.program.ends_with("/muster");
        let program = shell_words::quote(if is_muster { &door.program } else { "/" });
        let socket = format!("--socket={}", door.socket);
        let ports = self.addresses.first().map(|address| format!("--udp={address}"));
        let arguments = shell_words::join(std::iter::once(socket).chain(ports));
        format!(
            "m={program}; [ -f \"$m\" ] && [ -x \"$m\" ] || m=muster; \
             PATH=$PATH:$HOME/.cargo/bin:$HOME/.local/bin; exec \"$m\" bridge {arguments}"
        )
    }
}
