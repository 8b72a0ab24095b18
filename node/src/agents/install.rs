//! `agent install`: a manifest's install command, in a pane that stays to be read.

use muster_shared::{
    Code, Failure, PaneId, Result,
    methods::{AgentAwaitInstall, AgentInstall, AgentSurvey},
    rpc::Router,
    state::{NodeChange, Pane, Program},
};

use super::{Agents, launch::Launcher};
use crate::{Call, panes::PaneSpec, paths};

pub(super) fn routes(router: &mut Router<Call>) {
    router.call(install);
    router.call(async |call: Call, AgentAwaitInstall { agent }| {
        outcome(&call.node.agents, call.pane()?.id(), &agent).await
    });
    router.call(async |call: Call, AgentSurvey { versions }| {
        let inventory = &call.node.agents.inventory;
        if versions {
            inventory.probe(None).await.map(drop)
        } else {
            inventory.survey().await.map(drop)
        }
    });
}

async fn install(call: Call, AgentInstall { agent }: AgentInstall) -> Result<PaneId> {
    let (agents, id) = (call.node.agents.clone(), PaneId::random());
    let script =
        Launcher::find(&*agents.inventory.reload()?, &agent)?.install_command()?.to_owned();
    let record = Pane {
        command: format!("install {agent}"),
        owner: call.person,
        created_by: call.origin,
        ..Pane::default()
    };
    // People see what runs, and how it ended.
    let shown = r#"printf '$ %s\n' "$1"; sh -c "$1"; status=$?
        printf '\nThe install ended with status %s.\n' "$status"; exit "$status""#;
    let command = ["sh", "-c", shown, "install", &script].map(str::to_owned).into();
    let cwd = paths::folder(None)?;
    let spec = PaneSpec { id: id.clone(), command, cwd, keep: true, record, ..PaneSpec::default() };
    call.node.panes.create(spec).await?;
    let pane = id.clone();
    // The new agent is found whether or not anyone waits for the outcome.
    tokio::spawn(async move { outcome(&agents, &pane, &agent).await });
    Ok(id)
}

async fn outcome(agents: &Agents, pane: &PaneId, agent: &str) -> Result<Program> {
    let watched = pane.clone();
    let is_ours = move |change: &_| matches!(change, NodeChange::Pane(id, _) if *id == watched);
    let mut changes = agents.base.state.subscribe(is_ours);
    let exit = loop {
        match agents.record(pane).map(|record| record.exit) {
            Some(None) => drop(changes.next().await),
            ended => break ended.flatten(),
        }
    };
    let found = agents.inventory.probe(Some(agent)).await?.remove(agent);
    let cause = match (exit.map(|exit| exit.code), found.filter(|row| row.path.is_some())) {
        (Some(Some(0)), Some(program)) => return Ok(program),
        (Some(Some(0)), None) => {
            "its program is neither on the node's PATH nor in ~/.local/bin".into()
        }
        (Some(Some(code)), _) => format!("its install command ended with status {code}"),
        (Some(None) | None, _) => "its install command was cut short".to_owned(),
    };
    Err(Failure::new(Code::Failed, format!("{agent} was not installed: {cause}"))
        .hint(format!("see why with `muster pane read {pane}`")))
}
