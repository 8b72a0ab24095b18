//! `api`: the method table as JSON lines on stdin and stdout.

mod call;
mod line;
mod reference;

use std::{collections::HashMap, sync::Arc};

use call::{Call, Links, Replies};
use clap::Args;
use line::{Line, Request};
use muster_shared::{Code, Failure, Result};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc::{self, error::TrySendError},
    task::{AbortHandle, JoinSet},
};

use super::{
    Invocation, Outcome,
    output::{self, JsonLines},
};

/// One more is refused.
const MOST_OPEN_CALLS: usize = 256;
/// Inputs that one call has not yet sent on. One more is refused.
const INPUT_BACKLOG: usize = 4096;
/// Lines that the reader has not yet taken. Then calls wait.
const OUTPUT_BACKLOG: usize = 64;

#[derive(Args)]
pub struct Api {
    /// Print every method and its messages, as Markdown
    #[arg(long)]
    methods: bool,
}

impl Api {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        if self.methods && cli.global.json {
            return cli.show(reference::json(), "");
        } else if self.methods {
            return output::print(&reference::markdown());
        }
        let (replies, unwritten) = mpsc::channel(OUTPUT_BACKLOG);
        let calls = Calls {
            links: Arc::new(Links::new(cli.session.clone())),
            machine: cli.global.machine.clone(),
            replies,
            open: HashMap::new(),
            tasks: JoinSet::new(),
        };
        // It ends by itself at the end of input, or with the process when the reader has gone.
        tokio::spawn(calls.serve(line::read_stdin()));
        output::while_read(write_replies(unwritten)).await
    }
}

async fn write_replies(mut unwritten: mpsc::Receiver<Value>) -> Result<()> {
    let (mut lines, mut batch) = (JsonLines::new(), Vec::new());
    while unwritten.recv_many(&mut batch, OUTPUT_BACKLOG).await > 0
        && lines.write(batch.drain(..)).await?
    {}
    Ok(())
}

struct Calls {
    links: Arc<Links>,
    /// For calls that name no machine.
    machine: Option<String>,
    replies: mpsc::Sender<Value>,
    open: HashMap<Value, OpenCall>,
    tasks: JoinSet<()>,
}

struct OpenCall {
    task: AbortHandle,
    inputs: mpsc::Sender<Value>,
}

impl Calls {
    async fn serve(mut self, mut input: mpsc::Receiver<Line>) {
        while let Some(Line { id, request }) = input.recv().await {
            while self.tasks.try_join_next().is_some() {}
            self.open.retain(|_, call| !call.task.is_finished());
            let replies = Replies { id, lines: self.replies.clone() };
            if let Err(failure) = async { self.take(request?, &replies).await }.await {
                replies.fail(&failure).await;
            }
        }
        // A call that lives on inputs learns that there will be no more.
        self.open.clear();
        while self.tasks.join_next().await.is_some() {}
        self.links.hang_up().await;
    }

    async fn take(&mut self, request: Request, replies: &Replies) -> Result<()> {
        let id = &replies.id;
        let not_open = || Failure::new(Code::NotFound, "no open call has this id");
        match request {
            Request::Call { method, params } => {
                if self.open.contains_key(id) {
                    return Err(Failure::new(Code::Conflict, "an open call has this id")
                        .hint("give each call an id of its own"));
                }
                if self.tasks.len() >= MOST_OPEN_CALLS {
                    let message = format!("{MOST_OPEN_CALLS} calls are open already");
                    return Err(Failure::new(Code::TooLarge, message).hint("wait for some replies"));
                }
                let call = Call::new(&method, params, self.machine.clone())?;
                let (inputs, unsent) = mpsc::channel(INPUT_BACKLOG);
                let task = self.tasks.spawn(call.run(self.links.clone(), unsent, replies.clone()));
                self.open.insert(id.clone(), OpenCall { task, inputs });
            }
            Request::Input(input) => {
                match self.open.get(id).ok_or_else(not_open)?.inputs.try_send(input) {
                    Ok(()) => {}
                    Err(TrySendError::Closed(_)) => return Err(not_open()),
                    Err(TrySendError::Full(_)) => {
                        return Err(Failure::new(
                            Code::TooLarge,
                            "this call's inputs are backed up",
                        )
                        .hint("this one was dropped; send it again later"));
                    }
                }
            }
            Request::Cancel => {
                self.open.remove(id).ok_or_else(not_open)?.task.abort();
                replies.send("end", json!(true)).await;
            }
        }
        Ok(())
    }
}
