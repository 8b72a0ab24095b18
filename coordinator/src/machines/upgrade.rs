//! Moving a node onto the coordinator's binary, with messages that every version understands.

use std::{sync::Arc, time::Duration};

use muster_shared::{
    Code, Failure, MachineId, Result,
    methods::{Chunk, MachineRow, MachineUpgrade, NodeUpgrade},
    rpc::{Hello, Pending, Target},
};

use super::{
    NodeLink,
    binary::Binary,
    link::tidy,
    progress::{self, Reporter},
};
use crate::{Coordinator, call::Call};

const RETURN_TIME: Duration = Duration::from_secs(90);

pub async fn upgrade(
    call: Call,
    _: MachineUpgrade,
    pending: Pending<MachineUpgrade>,
) -> Result<()> {
    let id = super::other_machine(&call, "install the new binary here and run `muster reload`")?;
    let link = call.coordinator.machines.link(&id)?;
    check_platform(&call.coordinator.machines.row(&id)?.machine.name, link.platform())?;
    progress::run(pending, |reporter| move_over(call.coordinator, id, link, reporter)).await
}

pub fn check_platform(host: &str, theirs: &str) -> Result<()> {
    let ours = Hello::own_platform();
    if theirs == ours {
        return Ok(());
    }
    Err(Failure::new(Code::Invalid, format!("{host} is {theirs}, and this binary is for {ours}"))
        .hint("install Muster there yourself; `muster invite node` gives it a token to join with"))
}

async fn move_over(
    coordinator: Arc<Coordinator>,
    id: MachineId,
    old: Arc<NodeLink>,
    reporter: Reporter,
) -> Result<MachineRow> {
    send_binary(&old, &reporter).await?;
    reporter.step("waiting for the node to come back");
    let back = coordinator.machines.link_after(&id, Some(&old));
    let link = tokio::time::timeout(RETURN_TIME, back).await.map_err(|_| {
        Failure::new(Code::TimedOut, "the node took the binary but has not come back")
            .hint("see `muster status` and the node's log on that machine")
    })?;
    link?.catch_up(0).await;
    coordinator.machines.row(&id)
}

async fn send_binary(link: &NodeLink, reporter: &Reporter) -> Result<()> {
    let binary = Binary::running().await?;
    let request = NodeUpgrade { size: binary.size, sha256: binary.sha256.clone() };
    let opened = link.connection().stream(Target::machine(link.machine()), &request).await;
    let ((), mut verdicts, mut node) = opened.map_err(tidy)?;
    let send = async {
        let mut chunks = binary.chunks(reporter)?;
        while let Some(chunk) = chunks.next().await? {
            if node.send(&Chunk(chunk)).await.is_err() {
                break;
            }
        }
        // The verdict says whether it all arrived, and why not.
        std::future::pending().await
    };
    tokio::select! {
        unreadable = send => unreadable,
        verdict = verdicts.next() => verdict?.map(|verdict| verdict.map_err(tidy)).unwrap_or_else(|| {
            Err(Failure::new(Code::Failed, "the node ended the upgrade without an answer")
                .hint("see `muster machine list`, then try again"))
        }),
    }
}
