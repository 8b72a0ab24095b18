//! `events`: the fleet's changes as JSON lines.

use clap::Args;
use muster_shared::{
    Code, Failure, Result,
    backoff::Backoff,
    methods::FleetWatch,
    rpc::Target,
    state::{FleetState, Replica, Tables},
};
use serde_json::json;

use super::{
    Invocation, Outcome,
    output::{self, JsonLines},
};
use crate::session::{Session, is_passing};

#[derive(Args)]
pub struct Events {
    /// Begin with an event for everything that exists now
    #[arg(long)]
    snapshot: bool,
}

impl Events {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        let feed = Feed {
            wants_snapshot: self.snapshot,
            replica: Replica::default(),
            lines: JsonLines::new(),
            backoff: Backoff::default(),
            is_live: false,
        };
        output::while_read(feed.run(&cli.session)).await
    }
}

struct Feed {
    wants_snapshot: bool,
    /// Outlives each link, so that what changed during a gap comes out as events.
    replica: Replica<FleetState>,
    lines: JsonLines,
    backoff: Backoff,
    is_live: bool,
}

impl Feed {
    async fn run(mut self, session: &Session) -> Result<()> {
        while let Err(failure) = self.follow(session).await {
            let has_worked = self.replica.revision().is_some();
            if !(has_worked && (is_passing(&failure) || failure.code == Code::Malformed)) {
                return Err(failure);
            }
            if std::mem::take(&mut self.is_live) {
                output::remark(format_args!("Reconnecting: {}", failure.message));
            }
            self.backoff.pause().await;
        }
        Ok(())
    }

    /// Prints events until the link breaks or, which is no failure, the reader leaves.
    async fn follow(&mut self, session: &Session) -> Result<()> {
        let connection = session.connect().await?;
        let ((), mut updates, _staying) = connection.stream(Target::Fleet, &FleetWatch {}).await?;
        while let Some(update) = updates.next().await? {
            let is_wanted = self.wants_snapshot || self.replica.revision().is_some();
            let changes = self.replica.accept(update)?;
            self.is_live = true;
            self.backoff.reset();
            let events = changes.iter().map(FleetState::describe);
            let events = events.map(|(event, data)| json!({ "event": event, "data": data }));
            if is_wanted && !self.lines.write(events).await? {
                return Ok(());
            }
        }
        Err(Failure::new(Code::LinkLost, "the coordinator ended the stream"))
    }
}
