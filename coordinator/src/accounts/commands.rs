//! Adding, listing and removing accounts, and handing their tokens out and taking them back.

use muster_shared::{
    Code, Failure, MachineId, Result, Timestamp,
    methods::{
        AccountAdd, AccountGive, AccountList, AccountRemove, AccountRevoke, AccountToken,
        NodeInspectAccounts,
    },
    rpc::Router,
    state::{AccountRef, AccountRow},
};

use super::{Record, Records, deliver_to, on_each};
use crate::{access::find_machine, call::Call};

const MOST_ACCOUNTS: usize = 128;

pub fn routes(router: &mut Router<Call>) {
    router.call(list);
    router.call(add);
    router.call(remove);
    router.call(give);
    router.call(revoke);
}

/// People also sign in and out behind Muster's back, so the nodes look again first.
async fn list(call: Call, _: AccountList) -> Result<Vec<AccountRow>> {
    let scope = call.scope()?;
    let mut links = call.coordinator.machines.links();
    links.retain(|link| scope.covers(link.machine()));
    on_each(links, |link| async move { _ = link.call(&NodeInspectAccounts {}).await }).await;
    Ok(call.coordinator.fleet.read(|state| state.account_rows(|machine| scope.covers(machine))))
}

/// Makes the change, tells the nodes, and gives the account's rows as they then stand.
async fn change(
    call: &Call,
    account: &AccountRef,
    edit: impl FnOnce(&mut Records) -> Result<()>,
) -> Result<Vec<AccountRow>> {
    account.check()?;
    if account.is_default() {
        return Err(Failure::new(Code::Invalid, "\"default\" is the agent's own home")
            .hint("it takes only `muster account login`; add an account with another name"));
    }
    let coordinator = &call.coordinator;
    coordinator.accounts.edit(edit).await?;
    deliver_to(coordinator, coordinator.machines.links()).await;
    let scope = call.visible();
    let mut rows = coordinator.fleet.read(|state| state.account_rows(|on| scope.covers(on)));
    rows.retain(|row| row.account == *account);
    Ok(rows)
}

async fn add(call: Call, AccountAdd { account }: AccountAdd) -> Result<()> {
    let insert = |records: &mut Records| {
        if records.contains_key(&account) {
            return Err(Failure::new(Code::Conflict, format!("the account {account} exists"))
                .hint(format!("sign in with `muster account login {account}`")));
        }
        if records.len() >= MOST_ACCOUNTS {
            return Err(Failure::new(
                Code::TooLarge,
                format!("there are {MOST_ACCOUNTS} accounts"),
            )
            .hint("remove one with `muster account remove`"));
        }
        records.insert(account.clone(), Record::default());
        Ok(())
    };
    change(&call, &account, insert).await.map(drop)
}

async fn remove(call: Call, AccountRemove { account }: AccountRemove) -> Result<Vec<AccountRow>> {
    let delete =
        |all: &mut Records| all.remove(&account).map(drop).ok_or_else(|| account.unknown());
    change(&call, &account, delete).await
}

async fn give(call: Call, request: AccountGive) -> Result<Vec<AccountRow>> {
    let AccountGive { account, token, machines } = request;
    let machines = resolve(&call, &machines)?;
    change(&call, &account, |records| {
        let record = records.get_mut(&account).ok_or_else(|| account.unknown())?;
        if let Some(token) = token {
            check_token(&account, &token)?;
            (record.account.token, record.token) = (Some(Timestamp::now()), Some(token));
        } else if record.token.is_none() {
            return Err(Failure::new(Code::NotFound, format!("{account} has no token"))
                .hint(format!("supply one with `muster account token set {account}`")));
        }
        record.account.token_on.extend(machines);
        Ok(())
    })
    .await
}

async fn revoke(call: Call, request: AccountRevoke) -> Result<Vec<AccountRow>> {
    let AccountRevoke { account, machines } = request;
    let machines = resolve(&call, &machines)?;
    change(&call, &account, |records| {
        let record = records.get_mut(&account).ok_or_else(|| account.unknown())?;
        record.account.token_on.retain(|machine| !machines.contains(machine));
        if machines.is_empty() {
            *record = Record::default();
        }
        Ok(())
    })
    .await
}

fn resolve(call: &Call, names: &[String]) -> Result<Vec<MachineId>> {
    call.coordinator
        .fleet
        .read(|state| names.iter().map(|name| find_machine(state, name)).collect())
}

/// The failure never quotes the token.
fn check_token(account: &AccountRef, AccountToken(token): &AccountToken) -> Result<()> {
    let is_one_word = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    if !is_one_word || token.len() > AccountToken::LONGEST {
        return Err(Failure::new(Code::Invalid, "that is not a token")
            .hint("give one word of at most 8 KiB, with no spaces or line breaks inside it"));
    }
    if account.agent == "opencode" && !token.contains(':') {
        return Err(Failure::new(Code::Invalid, "an OpenCode token must name its provider")
            .hint("write it as PROVIDER:KEY, such as anthropic:sk-ant-…"));
    }
    Ok(())
}
