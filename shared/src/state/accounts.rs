//! Accounts, their homes on each machine, and the ledgers of their plan limits.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use super::{FleetState, tables::named};
use crate::{Code, Failure, MachineId, PaneId, Result, Timestamp, text};

const LONGEST_NAME: usize = 32;

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Schema,
)]
pub struct AccountRef {
    pub agent: String,
    pub name: String,
}

impl AccountRef {
    /// The agents whose homes Muster can keep apart.
    pub const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
    /// The name of the agent's own home, whoever is signed in there.
    pub const DEFAULT: &str = "default";

    pub fn new(agent: &str, name: Option<&str>) -> Self {
        Self { agent: agent.to_owned(), name: name.unwrap_or(Self::DEFAULT).to_owned() }
    }

    pub fn is_default(&self) -> bool {
        self.name == Self::DEFAULT
    }

    /// Both parts become folder names, on file systems that may ignore case.
    pub fn check(&self) -> Result<()> {
        if !Self::AGENTS.contains(&self.agent.as_str()) {
            let message = format!("\"{}\" has no accounts", text::one_line(&self.agent, 64));
            return Err(Failure::new(Code::Invalid, message)
                .hint(format!("accounts are for {}", Self::AGENTS.join(", "))));
        }
        let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let name = &self.name;
        if name.starts_with(is_letter)
            && name.len() <= LONGEST_NAME
            && name.chars().all(|c| is_letter(c) || matches!(c, '-' | '_'))
        {
            return Ok(());
        }
        let message = format!("\"{}\" cannot be an account's name", text::one_line(name, 64));
        Err(Failure::new(Code::Invalid, message)
            .hint(format!("use up to {LONGEST_NAME} small letters and digits, with - or _ inside")))
    }

    pub fn unknown(&self) -> Failure {
        let message = format!("{} has no account \"{}\"", self.agent, self.name);
        Failure::new(Code::NotFound, message)
            .hint(format!("see `muster account list`, or add it with `muster account add {self}`"))
    }
}

/// As it is typed in a command.
impl fmt::Display for AccountRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.agent, self.name)
    }
}

/// An account that a person has added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Account {
    /// When its token was supplied, if it has one. That tells one token from the next.
    pub token: Option<Timestamp>,
    /// The machines that are to hold the token.
    pub token_on: BTreeSet<MachineId>,
}

/// An account on one machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct AccountHome {
    /// The agent has a sign-in or a key there. Whether it still works is not known.
    pub signed_in: bool,
    pub identity: Option<SignIn>,
    /// The [`Account::token`] that the machine holds.
    pub token: Option<Timestamp>,
    /// The latest report on each plan window, by its name, such as `5h`.
    pub windows: BTreeMap<String, WindowReport>,
}

impl AccountHome {
    /// Reports on further windows are dropped.
    pub const MOST_WINDOWS: usize = 8;
}

/// Who an agent has recorded as signed in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct SignIn {
    /// A digest of the agent's ids for them.
    pub key: String,
    /// An email address, where the agent records one.
    pub label: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct WindowReport {
    /// When the agent learned this.
    pub at: Timestamp,
    pub used_percent: u8,
    pub resets: Option<Timestamp>,
    pub pane: PaneId,
}

impl WindowReport {
    pub fn has_reset(&self, now: Timestamp) -> bool {
        self.resets.is_some_and(|resets| resets <= now)
    }

    /// What is used now, as far as is known.
    pub fn used(&self, now: Timestamp) -> u8 {
        if self.has_reset(now) { 0 } else { self.used_percent }
    }

    /// Such as `in 2h 05m`, or `has reset`.
    pub fn time_left(&self, now: Timestamp) -> Option<String> {
        let minutes = self.resets?.0.saturating_sub(now.0).div_ceil(60_000);
        Some(match (minutes / 1440, minutes / 60 % 24, minutes % 60) {
            (0, 0, 0) => "has reset".to_owned(),
            (0, 0, minutes) => format!("in {minutes}m"),
            (0, hours, minutes) => format!("in {hours}h {minutes:02}m"),
            (days, hours, _) => format!("in {days}d {hours}h"),
        })
    }

    pub fn pressure(&self, now: Timestamp) -> Pressure {
        match self.used(now) {
            ..70 => Pressure::Low,
            70..90 => Pressure::High,
            90.. => Pressure::Critical,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pressure {
    Low,
    High,
    Critical,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Schema)]
pub struct LedgerKey {
    pub agent: String,
    pub holder: Holder,
}

/// Whose limits a ledger holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Named(String),
    /// Every default home with this [`SignIn::key`].
    SignIn(String),
    /// One machine's default home, whose identity is not known.
    Machine(MachineId),
}

/// One account's plan windows, for the whole fleet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Ledger {
    /// What to call the account.
    pub account: String,
    /// Those that have reported on it.
    pub machines: BTreeSet<MachineId>,
    pub windows: BTreeMap<String, Window>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Window {
    /// The newest from any machine.
    pub report: WindowReport,
    pub machine: MachineId,
    /// Names the stretch between two resets, whose reported end may wobble.
    pub period: Timestamp,
    /// The highest alert raised in this period, in percent.
    pub alerted: u8,
}

/// Where a machine stands with an account's token.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum TokenState {
    Held,
    /// It gets the token when it next connects.
    Pending,
    /// It deletes the token when it next connects.
    Revoking,
}

named!(TokenState);

/// An account, and one machine that it has something on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct AccountRow {
    pub account: AccountRef,
    /// The machine's name. `None` for an account that is on no machine yet.
    pub machine: Option<String>,
    pub signed_in: bool,
    pub identity: Option<String>,
    pub token: Option<TokenState>,
    /// The agents running on it there.
    pub panes: Vec<PaneId>,
}

impl FleetState {
    /// Every account on the machines that `covers` accepts, by account and then machine.
    pub fn account_rows(&self, covers: impl Fn(&MachineId) -> bool) -> Vec<AccountRow> {
        let mut places = BTreeMap::<(AccountRef, &MachineId), Vec<PaneId>>::new();
        let homes = self.account_homes.iter();
        let in_use = homes.filter(|(_, home)| home.signed_in || home.token.is_some());
        places.extend(in_use.map(|((on, account), _)| ((account.clone(), on), Vec::new())));
        for (name, account) in &self.accounts {
            places.extend(account.token_on.iter().map(|on| ((name.clone(), on), Vec::new())));
        }
        for (id, placed) in self.panes.iter().filter(|(_, placed)| placed.pane.exit.is_none()) {
            let Some(agent) = &placed.pane.agent else { continue };
            let account = AccountRef::new(&agent.name, placed.pane.account.as_deref());
            if account.check().is_ok() {
                places.entry((account, &placed.machine)).or_default().push(id.clone());
            }
        }
        places.retain(|(_, machine), _| covers(machine));
        let placed: BTreeSet<_> = places.keys().map(|place| place.0.clone()).collect();
        let nowhere = self.accounts.keys().filter(|account| !placed.contains(account));
        let mut rows: Vec<_> = (places.into_iter())
            .map(|((account, machine), panes)| self.account_row(account, Some(machine), panes))
            .chain(nowhere.map(|account| self.account_row(account.clone(), None, Vec::new())))
            .collect();
        rows.sort_by(|a, b| (&a.account, &a.machine).cmp(&(&b.account, &b.machine)));
        rows
    }

    fn account_row(
        &self,
        account: AccountRef,
        machine: Option<&MachineId>,
        panes: Vec<PaneId>,
    ) -> AccountRow {
        let home = machine.and_then(|on| self.account_homes.get(&(on.clone(), account.clone())));
        let is_chosen = |record: &&Account| machine.is_some_and(|on| record.token_on.contains(on));
        let wanted = self.accounts.get(&account).filter(is_chosen).and_then(|record| record.token);
        AccountRow {
            account,
            machine: machine.and_then(|on| Some(self.machines.get(on)?.name.clone())),
            signed_in: home.is_some_and(|home| home.signed_in),
            identity: home.and_then(|home| Some(home.identity.as_ref()?.label.clone())),
            token: match (wanted, home.and_then(|home| home.token)) {
                (None, None) => None,
                (None, Some(_)) => Some(TokenState::Revoking),
                (wanted, held) if wanted == held => Some(TokenState::Held),
                _ => Some(TokenState::Pending),
            },
            panes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_folder() {
        assert!(AccountRef::new("claude", Some("work-2")).check().is_ok());
        for name in ["", "..", "a/b", "Work", "-x", "a b", &"x".repeat(33)] {
            assert!(AccountRef::new("claude", Some(name)).check().is_err(), "{name:?}");
        }
        assert!(AccountRef::new("../x", None).check().is_err());
    }

    #[test]
    fn a_window_is_amber_at_70_red_at_90_and_empty_after_its_reset() {
        let report = |used_percent| WindowReport {
            used_percent,
            resets: Some(Timestamp(10)),
            ..WindowReport::default()
        };
        let pressures = [69, 70, 89, 90].map(|used| report(used).pressure(Timestamp(9)));
        assert_eq!(pressures, [Pressure::Low, Pressure::High, Pressure::High, Pressure::Critical]);
        assert_eq!(report(100).used(Timestamp(10)), 0);
    }
}
