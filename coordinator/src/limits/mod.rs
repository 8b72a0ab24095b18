//! One ledger of plan limits for each account, kept from what the nodes report.

mod merge;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use merge::{Alert, Ledgers};
use muster_shared::{
    Result, Timestamp,
    methods::{LimitList, LimitRow},
    rpc::Router,
    state::{FleetChange, FleetState, Ledger, LedgerKey, Notice, NoticeKind},
    store::{Json, Store},
};

use crate::{Coordinator, call::Call, fleet::machine_name};

const SCHEMA: &[&str] = &["CREATE TABLE limits (key TEXT PRIMARY KEY, ledger TEXT NOT NULL)"];

pub fn routes(router: &mut Router<Call>) {
    router.call(list);
}

async fn list(call: Call, _: LimitList) -> Result<Vec<LimitRow>> {
    let scope = call.scope()?;
    Ok(call.coordinator.fleet.read(|state| {
        let ledgers = state.limits.iter();
        let seen = ledgers.filter(|(_, ledger)| ledger.machines.iter().any(|on| scope.covers(on)));
        let rows = seen.flat_map(|(key, ledger)| {
            ledger.windows.iter().map(|(name, window)| LimitRow {
                agent: key.agent.clone(),
                account: ledger.account.clone(),
                window: name.clone(),
                report: window.report.clone(),
                machine: machine_name(state, &window.machine),
            })
        });
        rows.collect()
    }))
}

/// Publishes the saved ledgers, and keeps them up from then on.
pub async fn resume(coordinator: &Arc<Coordinator>, store: Store) -> Result<()> {
    store.migrate("limits", SCHEMA).await?;
    let saved = store.run(|db| {
        let mut select = db.prepare("SELECT key, ledger FROM limits")?;
        let rows = select.query_map([], |row| {
            let (Json(key), Json(ledger)) = (row.get(0)?, row.get(1)?);
            Ok(FleetChange::Limit(key, Some(ledger)))
        })?;
        rows.collect::<rusqlite::Result<Vec<_>>>()
    });
    coordinator.fleet.publish(saved.await?);
    tokio::spawn(keep(coordinator.clone(), store));
    Ok(())
}

async fn keep(coordinator: Arc<Coordinator>, store: Store) {
    let fleet = &coordinator.fleet;
    let mut changes = fleet.subscribe(|change| {
        use FleetChange::{Account, AccountHome, Machine};
        matches!(change, Account(..) | AccountHome(..) | Machine(_, None))
    });
    loop {
        changes.next().await;
        let now = Timestamp::now();
        let (changed, notices) = fleet.read(|state| {
            let (ledgers, alerts) = merge::step(state, now);
            let notices: Vec<_> = alerts.iter().map(|alert| notice(state, alert, now)).collect();
            (differences(&state.limits, ledgers), notices)
        });
        // Raised before they are saved as raised: after a crash between, the key stops a repeat.
        notices.into_iter().for_each(|notice| coordinator.notifier.raise(notice));
        fleet.publish(changed.iter().cloned().map(|(key, ledger)| FleetChange::Limit(key, ledger)));
        if let Err(failure) = save(&store, changed).await {
            tracing::warn!("the limits were not saved: {failure}");
        }
    }
}

type Differences = Vec<(LedgerKey, Option<Ledger>)>;

fn differences(old: &Ledgers, new: Ledgers) -> Differences {
    let gone = old.keys().filter(|key| !new.contains_key(key));
    let mut changed: Differences = gone.map(|key| (key.clone(), None)).collect();
    let put = new.into_iter().filter(|(key, ledger)| old.get(key) != Some(ledger));
    changed.extend(put.map(|(key, ledger)| (key, Some(ledger))));
    changed
}

async fn save(store: &Store, changed: Differences) -> Result<()> {
    let write = |db: &mut rusqlite::Connection| {
        let db = db.transaction()?;
        for (key, ledger) in changed {
            match ledger {
                Some(row) => {
                    db.execute("REPLACE INTO limits VALUES (?, ?)", (Json(key), Json(row)))
                }
                None => db.execute("DELETE FROM limits WHERE key = ?", [Json(key)]),
            }?;
        }
        db.commit()
    };
    store.run(write).await
}

fn notice(state: &FleetState, alert: &Alert, now: Timestamp) -> Notice {
    let Alert { key, account, name, window } = alert;
    let (agent, report) = (&key.agent, &window.report);
    let mut body = format!("Reported on {}.", machine_name(state, &window.machine));
    body.extend(report.time_left(now).map(|left| format!(" It resets {left}.")));
    Notice {
        key: format!(
            "usage {agent} {:?} {name} {} {}",
            key.holder, window.period.0, window.alerted
        ),
        kind: NoticeKind::Usage,
        title: format!("{agent} {account} has used {}% of its {name} limit", report.used_percent),
        body,
        machine: Some(window.machine.clone()),
        ..Notice::default()
    }
}
