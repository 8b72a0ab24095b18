//! The node's end of the conversation with the keeper.

use std::{
    collections::VecDeque,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
};

use muster_shared::{Code, Context, Failure, Home, Result, daemon::Daemon, link::local};
use tokio::{
    net::UnixStream,
    sync::{mpsc, oneshot},
};

use super::messages::{Bytes, Entry, Notice, Program, Request, Wiring, receive, send};

/// Callers wait beyond this.
const QUEUED_REQUESTS: usize = 64;

/// An entry of the keeper's, with our own copies of its descriptors.
pub struct Held {
    pub entry: Entry,
    pub descriptors: Vec<OwnedFd>,
}

pub enum Event {
    Exited { id: String, code: i32 },
}

type Answer = oneshot::Sender<(Notice, Vec<OwnedFd>)>;

#[derive(Clone)]
pub struct Keeper(mpsc::Sender<(Request, Option<Arc<OwnedFd>>, Answer)>);

impl Keeper {
    /// Starts the keeper if none runs. The events end when it dies; there is at most one for each
    /// program, which bounds them.
    pub async fn connect(home: &Home) -> Result<(Self, Vec<Held>, mpsc::UnboundedReceiver<Event>)> {
        let mut attempts = 0;
        let (socket, held) = loop {
            attempts += 1;
            // A keeper with nothing to keep exits as its node does, and may be caught doing so.
            match inventory(home).await {
                Ok(connected) => break connected,
                Err(failure) if attempts == 5 => return Err(failure),
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
            }
        };
        let (requests, queue) = mpsc::channel(QUEUED_REQUESTS);
        let (events, event_queue) = mpsc::unbounded_channel();
        tokio::spawn(converse(socket, queue, events));
        Ok((Self(requests), held, event_queue))
    }

    pub async fn spawn(
        &self,
        id: String,
        program: Program,
        wiring: Wiring,
        metadata: Vec<u8>,
    ) -> Result<Held> {
        match self
            .ask(Request::Spawn { id, program, wiring, metadata: Bytes(metadata) }, None)
            .await?
        {
            (Notice::Entry(entry), descriptors) => Ok(Held { entry, descriptors }),
            (Notice::Refused(cause), _) => Err(cause).attempting("start the program"),
            _ => Err(gone()),
        }
    }

    /// Hands over a terminal whose program is `pid`, or with no pid, a descriptor that is only kept.
    pub async fn hold(&self, id: String, pid: Option<u32>, descriptor: Arc<OwnedFd>) -> Result<()> {
        let (outputs, pid) = (pid.is_some().into(), pid.unwrap_or(0));
        let request = Request::Hold { id, pid, outputs, metadata: Bytes::default() };
        self.ask(request, Some(descriptor)).await.map(drop)
    }

    /// They come back as the metadata of an entry with no program.
    pub async fn hold_bytes(&self, id: String, bytes: Vec<u8>) -> Result<()> {
        let request = Request::Hold { id, pid: 0, outputs: 0, metadata: Bytes(bytes) };
        self.ask(request, None).await.map(drop)
    }

    pub async fn release(&self, id: String) -> Result<()> {
        self.ask(Request::Release { id }, None).await.map(drop)
    }

    pub async fn supervise(&self, node: Option<Program>) -> Result<()> {
        self.ask(Request::Supervise(node), None).await.map(drop)
    }

    async fn ask(
        &self,
        request: Request,
        attached: Option<Arc<OwnedFd>>,
    ) -> Result<(Notice, Vec<OwnedFd>)> {
        let (answer, answered) = oneshot::channel();
        self.0.send((request, attached, answer)).await.map_err(|_| gone())?;
        answered.await.map_err(|_| gone())
    }
}

fn gone() -> Failure {
    Failure::new(Code::Failed, "the keeper stopped").hint("a new one is starting; try again")
}

async fn inventory(home: &Home) -> Result<(UnixStream, Vec<Held>)> {
    Daemon::Keeper.start(home, Daemon::Keeper.command()?).await?;
    let socket = local::connect(&super::socket(home)).attempting("reach the keeper")?;
    let mut held = Vec::new();
    while let (Notice::Entry(entry), descriptors) =
        receive(&socket).await.attempting("hear the keeper")?
    {
        held.push(Held { entry, descriptors });
    }
    Ok((socket, held))
}

async fn converse(
    socket: UnixStream,
    mut requests: mpsc::Receiver<(Request, Option<Arc<OwnedFd>>, Answer)>,
    events: mpsc::UnboundedSender<Event>,
) {
    let unanswered = parking_lot::Mutex::new(VecDeque::<Answer>::new());
    let speak = async {
        while let Some((request, attached, answer)) = requests.recv().await {
            unanswered.lock().push_back(answer);
            let attached: Vec<_> = attached.iter().map(AsFd::as_fd).collect();
            if send(&socket, &request, &attached).await.is_err() {
                break;
            }
        }
    };
    let listen = async {
        while let Ok(heard) = receive(&socket).await {
            match heard {
                (Notice::Exited { id, code }, _) => drop(events.send(Event::Exited { id, code })),
                answer => drop(unanswered.lock().pop_front().map(|asker| asker.send(answer))),
            }
        }
    };
    tokio::select! {
        () = speak => {}
        () = listen => {}
    }
}
