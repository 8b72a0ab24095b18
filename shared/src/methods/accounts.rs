//! Messages about accounts, usage and limits.

use std::fmt;

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::{
    Timestamp,
    state::{AccountRef, WindowReport},
};

/// In a Claude Code pane: the user's own status line command, which Muster's runs for them.
pub const STATUS_LINE_VARIABLE: &str = "MUSTER_STATUS_LINE";

/// A long-lived token. It is in no reply and no replicated state.
#[derive(Clone, PartialEq, Serialize, Deserialize, Schema)]
pub struct AccountToken(pub String);

impl AccountToken {
    pub const LONGEST: usize = 8192;
}

impl fmt::Debug for AccountToken {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("(a token)")
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct AccountList {}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AccountAdd {
    pub account: AccountRef,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AccountRemove {
    pub account: AccountRef,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AccountLogin {
    pub account: AccountRef,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AccountGive {
    pub account: AccountRef,
    /// Replaces the account's token, wherever it is held.
    pub token: Option<AccountToken>,
    /// The names of more machines that are to hold it.
    #[serde(default)]
    pub machines: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AccountRevoke {
    pub account: AccountRef,
    /// With none, every machine and the coordinator delete it.
    #[serde(default)]
    pub machines: Vec<String>,
}

/// Every added account, so that a repeat or a missed one does no harm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
pub struct NodeAccounts {
    pub accounts: Vec<WantedAccount>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct WantedAccount {
    pub account: AccountRef,
    /// With the time when it was supplied.
    pub token: Option<(Timestamp, AccountToken)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
pub struct NodeInspectAccounts {}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct AgentStatusLine {
    /// What the agent gave its status line on stdin.
    pub payload: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitList {}

/// One window of one account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct LimitRow {
    pub agent: String,
    pub account: String,
    pub window: String,
    pub report: WindowReport,
    /// The name of the machine that the report came from.
    pub machine: String,
}
