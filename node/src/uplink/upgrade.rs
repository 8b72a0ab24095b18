//! Taking a new binary from the coordinator. It replaces ours only once it is whole and runs.

use std::{fs::Permissions, os::unix::fs::PermissionsExt, time::Duration};

use data_encoding::HEXLOWER;
use muster_shared::{
    Code, Context, Failure, Result,
    daemon::{check_runs, program},
    methods::{Chunk, NodeUpgrade},
    rpc::{Inbox, Pending},
};
use ring::digest::{self, SHA256};
use tempfile::{NamedTempFile, TempPath};
use tokio::{fs::File, io::AsyncWriteExt};

use crate::Call;

const LARGEST_BINARY: u64 = 1 << 30;
const GOODBYE: Duration = Duration::from_secs(2);

pub(super) async fn receive(
    call: Call,
    offer: NodeUpgrade,
    pending: Pending<NodeUpgrade>,
) -> Result<()> {
    if offer.size > LARGEST_BINARY {
        return Err(Failure::new(Code::TooLarge, "the new binary is over 1 GiB"));
    }
    let program = program()?;
    let (file, staged) = NamedTempFile::new_in(program.parent().unwrap_or(program))
        .attempting(format_args!("write beside {}", program.display()))
        .map_err(|failure| failure.hint("replace it by hand and run `muster reload` there"))?
        .into_parts();
    let (mut verdict, mut chunks) = pending.accept(()).await?;
    let outcome = install(&offer, &mut chunks, file.into(), staged).await;
    let sent = verdict.send(&outcome).await;
    if outcome.is_ok() {
        // Reloading closes the link, which would discard a verdict still on its way.
        let _ = tokio::time::timeout(GOODBYE, chunks.ended()).await;
        call.node.uplink.upgraded.notify_one();
    }
    sent
}

async fn install(
    offer: &NodeUpgrade,
    chunks: &mut Inbox<Chunk>,
    mut file: File,
    staged: TempPath,
) -> Result<()> {
    let (mut hash, mut size) = (digest::Context::new(&SHA256), 0);
    while size < offer.size {
        let Some(Chunk(bytes)) = chunks.next().await? else { break };
        hash.update(&bytes);
        size += bytes.len() as u64;
        file.write_all(&bytes).await.attempting("write the new binary")?;
    }
    if HEXLOWER.encode(hash.finish().as_ref()) != offer.sha256 {
        return Err(Failure::new(Code::Malformed, "the new binary does not match its hash")
            .hint("the running version carries on; try again"));
    }
    file.set_permissions(Permissions::from_mode(0o755)).await.attempting("make it executable")?;
    file.sync_all().await.attempting("write the new binary")?;
    // A file that is open for writing cannot be run.
    drop(file.into_std().await);
    check_runs(&staged).await?;
    staged.persist(program()?).attempting("put the new binary in place")
}
