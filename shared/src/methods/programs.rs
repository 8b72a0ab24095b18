//! Messages about which agents a machine has.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::state::Program;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentAvailable {}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct ProgramRow {
    pub machine: String,
    pub agent: String,
    pub program: Program,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentSurvey {
    /// Also runs the programs whose versions are not known.
    pub versions: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentInstall {
    pub agent: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentAwaitInstall {
    pub agent: String,
}
