//! `account.login`: the agent's own sign-in, in a pane.

use muster_shared::{PaneId, Result, methods::AccountLogin, state::Pane};

use super::vendors::{self, AgentHome};
use crate::{Call, panes::PaneSpec, paths, repos::blocking};

/// The pane goes when the sign-in has worked, and otherwise stays to be read.
const HOLD_ON_FAILURE: &str =
    r#""$@" || { printf '\nThat did not work. Press enter to close.'; read -r _; exit 1; }"#;

pub async fn open(call: Call, AccountLogin { account }: AccountLogin) -> Result<PaneId> {
    let node = call.node;
    let wanted = node.accounts.wanted.lock().await;
    let (vendor, home) = node.accounts.find(&wanted, &account)?;
    let program = node.agents.program(&account.agent)?;
    // With the token, the agent would take itself to be signed in.
    let home = AgentHome { token: None, ..home };
    let mut additions = blocking(move || vendors::prepare(vendor, &home, Vec::new())).await?;
    drop(wanted);

    let shell = ["sh", "-c", HOLD_ON_FAILURE, "sh", &program];
    additions.environment.push(("NO_BROWSER".into(), "true".into()));
    let spec = PaneSpec {
        id: PaneId::random(),
        command: shell.iter().chain(vendor.login()).map(|&word| word.to_owned()).collect(),
        cwd: paths::folder(None)?,
        env: additions.environment,
        unset: vendor.credential_variables(),
        record: Pane {
            command: format!("sign in: {account}"),
            owner: call.person,
            created_by: call.origin,
            ..Pane::default()
        },
        ..PaneSpec::default()
    };
    let id = node.panes.create(spec).await?.id().clone();
    let pane = id.clone();
    tokio::spawn(async move {
        node.base.state.wait_for(|state| (!state.panes.contains_key(&pane)).then_some(())).await;
        if let Err(failure) = node.accounts.inspect().await {
            tracing::warn!("{failure}");
        }
    });
    Ok(id)
}
