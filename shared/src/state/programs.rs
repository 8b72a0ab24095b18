//! The agents that a machine could run.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use super::tables::named;

/// One manifest's program on one machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Program {
    pub readiness: Readiness,
    pub path: Option<String>,
    /// `None` until someone has asked since it was installed.
    pub version: Option<String>,
    /// The shell command that `agent install` would run.
    pub install: Option<String>,
    /// What is wrong with its manifest.
    pub problem: Option<String>,
}

/// Best first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema,
)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    /// Installed, with credentials.
    Ready,
    /// Its manifest does not say where its credentials would be.
    Installed,
    /// Installed, and no credentials were found.
    SignedOut,
    #[default]
    Missing,
    /// Its manifest has a mistake.
    Broken,
}

impl Readiness {
    pub fn is_installed(self) -> bool {
        self < Self::Missing
    }
}

named!(Readiness);
