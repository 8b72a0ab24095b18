//! The calling side of a link whose hello is done.

use std::{marker::PhantomData, sync::Arc};

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::{Effect, Incoming, Method, MethodInfo, method::Message};
use crate::{
    Code, CommandId, Context, Failure, PaneId, Result,
    link::{Link, Receiver, Sender, Stream, decode, decode_prefix, lost},
    text,
};

/// What a call is about, apart from its request, so that it can be routed and authorised undecoded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
pub enum Target {
    /// Nothing in particular. Where a machine is needed, the caller's own.
    #[default]
    Fleet,
    /// A machine's name or id.
    Machine(String),
    /// A pane's name or id, on any machine or on a named one. A node always gets the id.
    Pane { pane: String, machine: Option<String> },
}

impl Target {
    pub fn pane(pane: impl ToString) -> Self {
        Self::Pane { pane: pane.to_string(), machine: None }
    }

    pub fn machine(machine: impl ToString) -> Self {
        Self::Machine(machine.to_string())
    }
}

/// Opens every call. Frozen, since the upgrade travels under it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
pub struct Header {
    pub method: String,
    pub target: Target,
    pub command: Option<CommandId>,
    /// The person behind the call. Believed only from the coordinator.
    pub person: Option<String>,
    /// The pane that the call came from. Believed only from the coordinator or that pane's node.
    pub origin: Option<PaneId>,
}

impl Header {
    /// With a fresh command id if the method needs one. Reuse the header to repeat the command.
    pub fn new(method: &MethodInfo, target: Target) -> Self {
        let command = (method.effect == Effect::Change).then(CommandId::random);
        Self { method: method.name.to_owned(), target, command, person: None, origin: None }
    }
}

#[derive(Clone)]
pub struct Connection {
    link: Link,
    peer_version: Arc<str>,
    differing: Arc<[&'static str]>,
}

impl Connection {
    pub(super) fn new(link: Link, peer_version: &str, differing: Vec<&'static str>) -> Self {
        let peer_version = text::one_line(peer_version, 40).into();
        Self { link, peer_version, differing: differing.into() }
    }

    pub fn link(&self) -> &Link {
        &self.link
    }

    pub fn peer_version(&self) -> &str {
        &self.peer_version
    }

    /// The methods that the peer lacks or has in another shape.
    pub fn differing_methods(&self) -> &[&'static str] {
        &self.differing
    }

    pub(super) fn check_agreed(&self, method: &MethodInfo) -> Result<()> {
        if !self.differing.contains(&method.name) {
            return Ok(());
        }
        let (name, ours, theirs) = (method.name, crate::VERSION, &self.peer_version);
        let message = format!("two builds of Muster ({ours} and {theirs}) disagree about {name}");
        Err(Failure::new(Code::NeedsUpgrade, message).hint(
            "run `muster machine upgrade NAME` for a node, or install the same build and run \
             `muster reload`",
        ))
    }

    pub async fn call<M: Method>(&self, target: Target, request: &M) -> Result<M::Reply> {
        Ok(self.begin(&Header::new(M::INFO, target), request).await?.reply)
    }

    /// Calls a streaming method. Dropping both halves ends it; dropping only the outbox tells the
    /// callee that the caller is leaving.
    pub async fn stream<M: Method>(
        &self,
        target: Target,
        request: &M,
    ) -> Result<(M::Reply, Inbox<M::Item>, Outbox<M::Input>)> {
        let answered = self.begin(&Header::new(M::INFO, target), request).await?;
        let Stream { sender, receiver } = answered.stream;
        Ok((answered.reply, Inbox::new(receiver), Outbox::new(sender)))
    }

    /// A call under a given header.
    pub async fn begin<M: Method>(
        &self,
        header: &Header,
        request: &M,
    ) -> Result<Answered<M::Reply>> {
        let request = postcard::to_stdvec(request).attempting("encode a request")?;
        let Answered { revision, reply, stream } =
            self.begin_raw(M::INFO, header, &request).await?;
        Ok(Answered { revision, reply: decode(&reply)?, stream })
    }

    /// A call whose request and reply are in their wire form.
    pub async fn begin_raw(
        &self,
        method: &MethodInfo,
        header: &Header,
        request: &[u8],
    ) -> Result<Answered<Vec<u8>>> {
        let mut stream = self.send_request(method, header, request).await?;
        let (revision, reply) = receive_answer(&mut stream.receiver).await?;
        Ok(Answered { revision, reply, stream })
    }

    pub(super) async fn send_request(
        &self,
        method: &MethodInfo,
        header: &Header,
        request: &[u8],
    ) -> Result<Stream> {
        self.check_agreed(method)?;
        let mut stream = self.link.open().await?;
        stream.sender.set_priority(method.priority());
        stream.sender.send_with_tail(header, request).await?;
        Ok(stream)
    }

    /// Hands each of the peer's calls to `handle`, on a task of its own, until the link closes.
    /// Calls still open then are dropped, so closing a link cuts its streams.
    pub async fn serve<F>(&self, handle: impl Fn(Incoming) -> F + Clone + Send + 'static)
    where
        F: Future<Output = ()> + Send,
    {
        let mut calls = JoinSet::new();
        loop {
            tokio::select! {
                stream = self.link.accept() => {
                    let Ok(stream) = stream else { return };
                    let (connection, handle) = (self.clone(), handle.clone());
                    calls.spawn(async move {
                        if let Some(incoming) = Incoming::read(&connection, stream).await {
                            handle(incoming).await;
                        }
                    });
                }
                Some(_) = calls.join_next() => {}
            }
        }
    }
}

/// An answer is the callee's state revision, then the reply or a failure.
pub(super) async fn receive_answer(receiver: &mut Receiver) -> Result<(u64, Vec<u8>)> {
    let frame = receiver.receive_frame().await?.ok_or_else(|| lost("no answer came"))?;
    let ((revision, outcome), reply) = decode_prefix::<(u64, Result<()>)>(frame)?;
    outcome.map(|()| (revision, reply.to_vec()))
}

pub struct Answered<R> {
    /// A mirror that has reached this revision of the callee's state shows the call's effect.
    pub revision: u64,
    pub reply: R,
    pub stream: Stream,
}

pub struct Inbox<T>(Receiver, PhantomData<fn() -> T>);

impl<T: Message> Inbox<T> {
    pub(super) fn new(receiver: Receiver) -> Self {
        Self(receiver, PhantomData)
    }

    /// `None` once the peer has ended the stream. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<T>> {
        self.0.receive().await
    }

    /// Returns when the peer ends the stream or the link breaks. Cancel-safe.
    pub async fn ended(&mut self) {
        self.0.ended().await;
    }
}

pub struct Outbox<T>(Sender, PhantomData<fn(T)>);

impl<T: Message> Outbox<T> {
    pub(super) fn new(sender: Sender) -> Self {
        Self(sender, PhantomData)
    }

    /// Waits while the stream is full. Not cancel-safe.
    pub async fn send(&mut self, message: &T) -> Result<()> {
        self.0.send(message).await
    }
}
