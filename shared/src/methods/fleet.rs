//! Messages about the coordinator, machines and nodes.

use std::collections::BTreeMap;

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::{
    MachineId, ProjectId,
    link::ssh::SshTarget,
    rpc::Role,
    state::{Machine, Project},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerInfo {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct Server {
    pub version: String,
    pub listen: Option<String>,
    /// What invites carry.
    pub addresses: Vec<String>,
    pub person: String,
    pub role: Role,
    /// The machine that the caller is on, when it is one of the fleet's.
    pub machine: Option<MachineId>,
}

/// What is left out stays as it is, and "off" forgets it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerListen {
    pub listen: Option<String>,
    pub advertise: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct FleetWatch {}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct ConfigGet {
    pub key: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct ConfigSet {
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct InviteCreate {
    pub invitee: Invitee,
    /// An hour, unless given.
    pub lifetime_secs: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Invitee {
    Node,
    User { name: Option<String>, role: Role },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct MachineList {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct MachineRow {
    pub id: MachineId,
    pub machine: Machine,
    /// The names of the machines in its reach.
    pub reach: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct MachineAllow {
    pub reach: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct MachineDeny {
    pub reach: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct MachineAdd {
    pub ssh: SshTarget,
    /// The host's own name, unless given.
    pub name: Option<String>,
    /// Never try QUIC.
    #[serde(default)]
    pub bridge: bool,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

/// A long job ends with `Done` or a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Step(String),
    Copying { sent: u64, total: u64 },
    Done(MachineRow),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct MachineUpgrade {}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct MachineRemove {}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct NodeWatch {}

/// The whole of what the coordinator wants, so that a repeat or a missed one does no harm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
pub struct NodeConfigure {
    /// From [`crate::config::LiveConfig::for_nodes`].
    pub settings: String,
    /// The projects that have a checkout on this machine.
    pub checkouts: Vec<WantedCheckout>,
    #[serde(default)]
    pub rules: Vec<crate::rules::Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct WantedCheckout {
    pub id: ProjectId,
    pub project: Project,
    pub path: String,
}

/// Frozen.
#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct NodeUpgrade {
    pub size: u64,
    /// Hexadecimal.
    pub sha256: String,
}

/// Frozen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct Chunk(#[serde(with = "serde_bytes")] pub Vec<u8>);

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct NodeConnect {}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct NodeCallerIsAgent {}
