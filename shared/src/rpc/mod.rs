//! Calls over a link. Each call has a stream of its own: the caller sends a [`Header`] and the
//! request in one frame, the callee answers in one frame, and a streaming method then carries
//! items one way and inputs the other until either side ends the stream.

mod connection;
mod hello;
mod incoming;
mod journal;
mod method;
mod router;

pub use connection::{Answered, Connection, Header, Inbox, Outbox, Target};
pub use hello::{Greeting, Hello, Party, Welcome};
pub use incoming::Incoming;
pub use journal::Journal;
pub use method::{Access, Codec, Effect, Message, Method, MethodInfo, Nothing, Role, Route};
pub use router::{Pending, Router, Service};
