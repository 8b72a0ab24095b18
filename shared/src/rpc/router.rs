//! Dispatch from a method's name to its handler.

use std::{collections::HashMap, marker::PhantomData, pin::Pin, sync::Arc};

use super::{Effect, Inbox, Incoming, Journal, Method, MethodInfo, Outbox, incoming::send_failure};
use crate::{
    Code, Context, Failure, Result,
    link::{Stream, decode},
};

/// What a daemon hands to each handler: itself, and what it knows about the caller.
pub trait Service: Clone + Send + Sync + 'static {
    /// The revision of the state that this daemon publishes.
    fn revision(&self) -> u64;
    fn journal(&self) -> &Journal;
}

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;
type Handler<S> = Box<dyn Fn(S, Incoming) -> Task + Send + Sync>;

pub struct Router<S> {
    handlers: HashMap<&'static str, Handler<S>>,
}

impl<S> Default for Router<S> {
    fn default() -> Self {
        Self { handlers: HashMap::new() }
    }
}

impl<S: Service> Router<S> {
    /// Registers the handler of a method that answers once.
    pub fn call<M: Method, F>(&mut self, handler: impl Fn(S, M) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<M::Reply>> + Send + 'static,
    {
        self.register(move |service: S, request: M, incoming| {
            let Incoming { header, mut stream, .. } = incoming;
            let action = handler(service.clone(), request);
            Box::pin(async move {
                let outcome = if M::INFO.effect == Effect::Read {
                    tokio::select! {
                        biased;
                        outcome = action => outcome,
                        () = stream.receiver.ended() => return,
                    }
                } else {
                    // A task of its own, so that a cut link cannot leave anything half made.
                    let journal = service.journal().clone();
                    let once = async move { journal.once::<M>(header.command, action).await };
                    tokio::spawn(once).await.attempting("finish the command").flatten()
                };
                let answer = (service.revision(), outcome);
                if let Err(failure) = stream.sender.send(&answer).await {
                    send_failure(&mut stream.sender, &failure).await;
                }
            })
        });
    }

    /// Registers the handler of a streaming method. A failure that it returns before
    /// [`Pending::accept`] goes to the caller; one after that just ends the stream.
    pub fn stream<M: Method, F>(
        &mut self,
        handler: impl Fn(S, M, Pending<M>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.register(move |service: S, request: M, incoming| {
            let unanswered = Arc::new(parking_lot::Mutex::new(Some(incoming.stream)));
            let pending = Pending { stream: unanswered.clone(), method: PhantomData };
            let action = handler(service, request, pending);
            Box::pin(async move {
                let outcome = action.await;
                let stream = unanswered.lock().take();
                match (outcome, stream) {
                    (Err(failure), Some(mut s)) => send_failure(&mut s.sender, &failure).await,
                    (Err(failure), None) => tracing::debug!("{} ended: {failure}", M::INFO.name),
                    (Ok(()), _) => {}
                }
            })
        });
    }

    fn register<M: Method>(
        &mut self,
        start: impl Fn(S, M, Incoming) -> Task + Send + Sync + 'static,
    ) {
        let handler = move |service, incoming: Incoming| match decode(&incoming.request) {
            Ok(request) => start(service, request, incoming),
            Err(failure) => Box::pin(incoming.refuse(failure)),
        };
        self.handlers.insert(M::INFO.name, Box::new(handler));
    }

    pub fn serves(&self, method: &MethodInfo) -> bool {
        self.handlers.contains_key(method.name)
    }

    /// Runs the call's handler. Authorise it first.
    pub async fn dispatch(&self, service: S, incoming: Incoming) {
        match self.handlers.get(incoming.method.name) {
            Some(handler) => handler(service, incoming).await,
            None => {
                let message = format!("{} is not answered here", incoming.method.name);
                incoming.refuse(Failure::new(Code::Forbidden, message)).await;
            }
        }
    }
}

/// A streaming call that has not been answered yet.
pub struct Pending<M> {
    stream: Arc<parking_lot::Mutex<Option<Stream>>>,
    method: PhantomData<fn(M)>,
}

impl<M: Method> Pending<M> {
    pub async fn accept(self, reply: M::Reply) -> Result<(Outbox<M::Item>, Inbox<M::Input>)> {
        let stream = self.stream.lock().take();
        let Stream { mut sender, receiver } =
            stream.ok_or("its handler ended").attempting("answer")?;
        sender.send(&(0u64, Result::<_>::Ok(reply))).await?;
        Ok((Outbox::new(sender), Inbox::new(receiver)))
    }
}
