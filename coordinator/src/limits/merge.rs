//! From the ledgers as they stand and what each machine reports, to the next ledgers.

use std::collections::{BTreeMap, HashMap, HashSet};

use muster_shared::{
    MachineId, Timestamp,
    state::{AccountHome, AccountRef, FleetState, Holder, Ledger, LedgerKey, Window},
};

use crate::fleet::machine_name;

const ALERTS: [u8; 2] = [80, 95];
/// Two reports of one reset can differ by this much, in milliseconds.
const RESET_WOBBLE: u64 = 10 * 60 * 1000;
/// The ledger of a sign-in that no machine has any more goes when its reports are this old.
const KEPT_UNUSED: u64 = 7 * 24 * 60 * 60 * 1000;

pub type Ledgers = BTreeMap<LedgerKey, Ledger>;

pub struct Alert {
    pub key: LedgerKey,
    pub account: String,
    pub name: String,
    pub window: Window,
}

/// Taking the same reports again changes nothing and raises nothing.
pub fn step(state: &FleetState, now: Timestamp) -> (Ledgers, Vec<Alert>) {
    let names = names_by_sign_in(state);
    // A default home that is signed in to an added account is that account.
    let named = |key: LedgerKey| match names.get(&key) {
        Some(name) => LedgerKey { holder: Holder::Named((*name).clone()), ..key },
        None => key,
    };
    let mut ledgers = Ledgers::new();
    for (key, held) in &state.limits {
        let ledger = ledgers.entry(named(key.clone())).or_default();
        ledger.account.clone_from(&held.account);
        ledger.machines.extend(held.machines.iter().cloned());
        held.windows.iter().for_each(|(name, window)| take(ledger, name, window.clone()));
    }
    let mut in_use = HashSet::new();
    for ((machine, account), home) in &state.account_homes {
        let key = named(key_of(machine, account, home));
        in_use.insert(key.clone());
        if home.windows.is_empty() {
            continue;
        }
        let ledger = ledgers.entry(key).or_default();
        ledger.account = match &home.identity {
            Some(identity) => identity.label.clone(),
            None => format!("default on {}", machine_name(state, machine)),
        };
        ledger.machines.insert(machine.clone());
        for (name, report) in &home.windows {
            let (period, report) = (report.resets.unwrap_or(report.at), report.clone());
            take(ledger, name, Window { report, machine: machine.clone(), period, alerted: 0 });
        }
    }
    ledgers.retain(|key, ledger| match &key.holder {
        Holder::Named(name) => {
            ledger.account.clone_from(name);
            state.accounts.contains_key(&AccountRef::new(&key.agent, Some(name)))
        }
        // Once its home has an identity, these may be anyone's figures.
        Holder::Machine(machine) => {
            let home = (machine.clone(), AccountRef::new(&key.agent, None));
            state.machines.contains_key(machine)
                && (in_use.contains(key) || !state.account_homes.contains_key(&home))
        }
        Holder::SignIn(_) => {
            let is_recent =
                |window: &Window| now.0.saturating_sub(window.report.at.0) < KEPT_UNUSED;
            in_use.contains(key) || ledger.windows.values().any(is_recent)
        }
    });
    let alerts = raise(&mut ledgers, now);
    (ledgers, alerts)
}

fn names_by_sign_in(state: &FleetState) -> HashMap<LedgerKey, &String> {
    let added = state.account_homes.iter().filter(|((_, it), _)| state.accounts.contains_key(it));
    let named = added.filter_map(|((_, account), home)| {
        let holder = Holder::SignIn(home.identity.as_ref()?.key.clone());
        Some((LedgerKey { agent: account.agent.clone(), holder }, &account.name))
    });
    named.collect()
}

fn key_of(machine: &MachineId, account: &AccountRef, home: &AccountHome) -> LedgerKey {
    let holder = match &home.identity {
        _ if !account.is_default() => Holder::Named(account.name.clone()),
        Some(identity) => Holder::SignIn(identity.key.clone()),
        None => Holder::Machine(machine.clone()),
    };
    LedgerKey { agent: account.agent.clone(), holder }
}

/// The newer report stands, and within one period so does what has been raised.
fn take(ledger: &mut Ledger, name: &str, offered: Window) {
    let Some(held) = ledger.windows.get_mut(name) else {
        if ledger.windows.len() < AccountHome::MOST_WINDOWS {
            ledger.windows.insert(name.to_owned(), offered);
        }
        return;
    };
    let is_newer = (&offered.report, &offered.machine) > (&held.report, &held.machine);
    let is_same_period = match offered.report.resets.zip(held.report.resets) {
        Some((one, other)) => one.0.abs_diff(other.0) <= RESET_WOBBLE,
        None => is_newer && offered.report.used_percent >= held.report.used_percent,
    };
    if is_same_period {
        held.alerted = held.alerted.max(offered.alerted);
    } else if is_newer {
        (held.period, held.alerted) = (offered.period, offered.alerted);
    }
    if is_newer {
        (held.report, held.machine) = (offered.report, offered.machine);
    }
}

/// A window that passes both marks at once raises only the higher.
fn raise(ledgers: &mut Ledgers, now: Timestamp) -> Vec<Alert> {
    let mut alerts = Vec::new();
    for (key, Ledger { account, windows, .. }) in ledgers {
        for (name, window) in windows {
            let reached = ALERTS.into_iter().rfind(|mark| window.report.used(now) >= *mark);
            if let Some(mark) = reached.filter(|mark| *mark > window.alerted) {
                window.alerted = mark;
                let (key, account, name) = (key.clone(), account.clone(), name.clone());
                alerts.push(Alert { key, account, name, window: window.clone() });
            }
        }
    }
    alerts
}
