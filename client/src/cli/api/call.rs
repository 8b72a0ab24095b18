//! One call made from JSON, with the method table's codecs.

use std::{convert::Infallible, sync::Arc};

use muster_shared::{
    Code, Context, Failure, Result,
    link::{Receiver, Sender, Stream},
    methods,
    rpc::{Connection, Effect, Header, MethodInfo, Route, Target},
    text,
};
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, mpsc};

use super::reference::{is_nothing, success_of};
use crate::{cli::output::failure_json, session::Session};

/// The connection that calls share, opened again when it has closed.
pub struct Links {
    session: Session,
    shared: Mutex<Option<Connection>>,
}

impl Links {
    pub fn new(session: Session) -> Self {
        Self { session, shared: Mutex::new(None) }
    }

    async fn connection(&self) -> Result<Connection> {
        let mut shared = self.shared.lock().await;
        match shared.as_ref().filter(|connection| !connection.link().is_closed()) {
            Some(open) => Ok(open.clone()),
            None => Ok(shared.insert(self.session.connect().await?).clone()),
        }
    }

    pub async fn hang_up(&self) {
        if let Some(connection) = self.shared.lock().await.take() {
            connection.link().hang_up().await;
        }
    }
}

/// Writes the lines that belong to one id.
#[derive(Clone)]
pub struct Replies {
    pub id: Value,
    pub lines: mpsc::Sender<Value>,
}

impl Replies {
    pub async fn send(&self, field: &str, value: Value) {
        // It fails only when the reader has gone, which ends the session.
        let _ = self.lines.send(json!({ "id": self.id, field: value })).await;
    }

    pub async fn fail(&self, failure: &Failure) {
        self.send("error", failure_json(failure)).await;
    }
}

pub struct Call {
    method: &'static MethodInfo,
    header: Header,
    request: Vec<u8>,
}

impl Call {
    pub fn new(
        name: &str,
        mut params: Map<String, Value>,
        machine: Option<String>,
    ) -> Result<Self> {
        let method = methods::find(name).ok_or_else(|| no_such_method(name))?;
        let machine = lift(&mut params, "machine")?.or(machine);
        let target = match lift(&mut params, "pane")? {
            Some(pane) => Target::Pane { pane, machine },
            None => machine.map_or(Target::Fleet, Target::Machine),
        };
        let request = (method.request.from_json)(params.into())?;
        Ok(Self { method, header: Header::new(method, target), request })
    }

    pub async fn run(self, links: Arc<Links>, inputs: mpsc::Receiver<Value>, replies: Replies) {
        if let Err(failure) = self.converse(&links, inputs, &replies).await {
            replies.fail(&failure).await;
        }
    }

    async fn converse(
        &self,
        links: &Links,
        inputs: mpsc::Receiver<Value>,
        replies: &Replies,
    ) -> Result<()> {
        let begin = |connection: Connection| async move {
            let answered = connection.begin_raw(self.method, &self.header, &self.request).await?;
            // A stream lives only as long as its connection.
            Ok((answered, connection))
        };
        let is_stream = matches!(self.method.effect, Effect::Stream(_));
        let (answered, _connection) = match self.method.route {
            Route::Socket => begin(links.session.connect_to_node().await?).await?,
            _ if is_stream => begin(links.connection().await?).await?,
            _ => links.session.repeating(&links.connection().await?, begin).await?,
        };
        replies.send("result", (self.method.reply.to_json)(&answered.reply)?).await;
        if is_stream {
            let Stream { sender, receiver } = answered.stream;
            let ended = tokio::select! {
                ended = self.pass_items(receiver, replies) => ended,
                never = self.pass_inputs(inputs, sender, replies) => match never {},
            };
            if let Err(failure) = ended {
                replies.fail(&failure).await;
            }
            replies.send("end", json!(true)).await;
        }
        Ok(())
    }

    async fn pass_items(&self, mut receiver: Receiver, replies: &Replies) -> Result<()> {
        let codec = &self.method.item;
        while let Some(frame) = receiver.receive_frame().await? {
            let mut item = (codec.to_json)(frame)?;
            if success_of(codec.schema).is_some() {
                item =
                    serde_json::from_value::<Result<Value>>(item).attempting("read an item")??;
            }
            replies.send("item", item).await;
        }
        Ok(())
    }

    /// Never returns: the callee ends a stream, and its items tell of a broken link.
    async fn pass_inputs(
        &self,
        mut inputs: mpsc::Receiver<Value>,
        mut sender: Sender,
        replies: &Replies,
    ) -> Infallible {
        while let Some(input) = inputs.recv().await {
            let sent = async { sender.send_frame(&(self.method.input.from_json)(input)?).await };
            if let Err(failure) = sent.await {
                replies.fail(&failure).await;
            }
        }
        // Dropping the sender says that the caller is leaving, which a mere watcher is not.
        let _staying = is_nothing(self.method.input.schema).then_some(sender);
        std::future::pending().await
    }
}

fn lift(params: &mut Map<String, Value>, key: &str) -> Result<Option<String>> {
    serde_json::from_value(params.remove(key).unwrap_or_default()).map_err(|_| {
        Failure::new(Code::Invalid, format!("`{key}` is not a string")).hint("give its name or id")
    })
}

fn no_such_method(name: &str) -> Failure {
    let name = text::one_line(name, 80);
    let hint = match text::nearest(&name, methods::ALL.iter().map(|method| method.name)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "`muster api --methods` lists them".to_owned(),
    };
    Failure::new(Code::NotFound, format!("there is no method `{name}`")).hint(hint)
}
