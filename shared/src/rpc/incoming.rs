//! A call that has arrived and is still undecoded: ready to be refused, relayed or dispatched.

use super::{Connection, Effect, Header, MethodInfo, connection::receive_answer};
use crate::{
    Code, Failure, Result,
    link::{Receiver, Sender, Stream, decode_prefix},
    methods, text,
};

pub struct Incoming {
    pub method: &'static MethodInfo,
    pub header: Header,
    pub(super) request: Vec<u8>,
    pub(super) stream: Stream,
}

impl Incoming {
    /// A call that cannot be understood is refused here, and the link carries on.
    pub(super) async fn read(connection: &Connection, mut stream: Stream) -> Option<Self> {
        let parse = |frame: &[u8]| {
            let (header, request) = decode_prefix::<Header>(frame)?;
            let method = methods::find(&header.method).ok_or_else(|| {
                let name = text::one_line(&header.method, 60);
                Failure::new(Code::NeedsUpgrade, format!("this build has no method {name}"))
                    .hint("run the same build of Muster at both ends")
            })?;
            connection.check_agreed(method).map(|()| (method, header, request.to_vec()))
        };
        match stream.receiver.receive_frame().await.transpose()?.and_then(parse) {
            Ok((method, header, request)) => {
                stream.sender.set_priority(method.priority());
                Some(Self { method, header, request, stream })
            }
            Err(failure) => {
                send_failure(&mut stream.sender, &failure).await;
                None
            }
        }
    }

    /// The request, if this is a well-formed call of that method.
    pub fn peek<M: super::Method>(&self) -> Option<M> {
        (self.method.name == M::INFO.name).then(|| crate::link::decode(&self.request).ok())?
    }

    pub async fn refuse(mut self, failure: Failure) {
        send_failure(&mut self.stream.sender, &failure).await;
    }

    /// Passes the call on under `self.header`, and copies frames both ways without decoding them.
    /// The answer waits for `catch_up`, which gets the callee's state revision, so that a caller
    /// who then reads the mirror sees what the call did.
    pub async fn relay<F>(self, callee: &Connection, catch_up: impl FnOnce(u64) -> F)
    where
        F: Future<Output = ()>,
    {
        let Self { method, header, request, stream: mut near } = self;
        let mut far = match callee.send_request(method, &header, &request).await {
            Ok(far) => far,
            Err(failure) => return send_failure(&mut near.sender, &failure).await,
        };
        let down = async {
            match receive_answer(&mut far.receiver).await {
                Ok((revision, reply)) => {
                    if matches!(method.effect, Effect::Change | Effect::Set) {
                        catch_up(revision).await;
                    }
                    near.sender.send_with_tail(&(revision, Result::<()>::Ok(())), &reply).await?;
                }
                Err(failure) => send_failure(&mut near.sender, &failure).await,
            }
            copy_frames(&mut far.receiver, &mut near.sender).await
        };
        let up = async {
            let mut to_callee = far.sender;
            let _ = copy_frames(&mut near.receiver, &mut to_callee).await;
            // The callee learns that the caller has finished, and ends the call when it is ready.
            drop(to_callee);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = up => {}
            _ = down => {}
        }
    }
}

async fn copy_frames(from: &mut Receiver, to: &mut Sender) -> Result<()> {
    while let Some(frame) = from.receive_frame().await? {
        to.send_frame(frame).await?;
    }
    Ok(())
}

/// A caller that cannot be told has already gone.
pub(super) async fn send_failure(sender: &mut Sender, failure: &Failure) {
    let _ = sender.send(&(0u64, Result::<(), _>::Err(failure))).await;
}
