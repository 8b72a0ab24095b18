//! What the method table says about one method.

use postcard_schema::{Schema, key::Key};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Code, Context, Failure, Result,
    link::{Priority, decode},
};

pub trait Message: Serialize + DeserializeOwned + Schema + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Schema + Send + Sync + 'static> Message for T {}

/// A request type, which names its method and what comes back.
pub trait Method: Message {
    const INFO: &'static MethodInfo;
    type Reply: Message;
    /// What the callee streams after its reply.
    type Item: Message;
    /// What the caller streams after its request.
    type Input: Message;
}

/// The item or input of a method that has none.
#[derive(Debug, Serialize, Deserialize, Schema)]
pub enum Nothing {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Operator,
    Admin,
}

crate::state::named!(Role);

/// Who answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Coordinator,
    /// The node of the machine that the call targets; the coordinator relays it undecoded.
    Machine,
    /// The node of the pane that the call targets; the coordinator relays it undecoded.
    Pane,
    /// The node whose socket the call arrives on.
    Socket,
}

/// Who may call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A person with at least this role, or a shell pane that acts for one.
    Person(Role),
    /// The same, or an agent's pane.
    PersonOrAgent(Role),
    /// Only the coordinator itself.
    Coordinator,
    /// Any program in a pane, about that pane.
    OwnPane,
    /// Any process of the account that runs the node.
    Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing, and is abandoned when the caller leaves.
    Read,
    /// Runs to its end even if the caller leaves, and once per command id.
    Change,
    /// Runs to its end, and is harmless to repeat.
    Set,
    /// Goes on after its reply.
    Stream(Priority),
}

/// Turns a message between its JSON and its wire form.
pub struct Codec {
    pub schema: &'static postcard_schema::schema::NamedType,
    pub from_json: fn(Value) -> Result<Vec<u8>>,
    pub to_json: fn(&[u8]) -> Result<Value>,
}

impl Codec {
    const fn of<T: Message>() -> Self {
        Self {
            schema: T::SCHEMA,
            from_json: |json| {
                let message = serde_json::from_value::<T>(json).map_err(|cause| {
                    Failure::new(Code::Invalid, format!("the JSON does not fit: {cause}"))
                        .hint("`muster api --methods` shows what each method takes")
                })?;
                postcard::to_stdvec(&message).attempting("encode a message")
            },
            to_json: |bytes| serde_json::to_value(decode::<T>(bytes)?).attempting("encode JSON"),
        }
    }
}

pub struct MethodInfo {
    pub name: &'static str,
    pub summary: &'static str,
    pub route: Route,
    pub access: Access,
    pub effect: Effect,
    /// Changes with the name or type of any field in any of the method's messages.
    pub fingerprint: [u8; 8],
    pub request: Codec,
    pub reply: Codec,
    pub item: Codec,
    pub input: Codec,
}

impl MethodInfo {
    pub(crate) const fn of<M: Method>(
        name: &'static str,
        summary: &'static str,
        route: Route,
        access: Access,
        effect: Effect,
    ) -> Self {
        Self {
            name,
            summary: summary.trim_ascii(),
            route,
            access,
            effect,
            fingerprint: Key::for_path::<(M, M::Reply, M::Item, M::Input)>(name).to_bytes(),
            request: Codec::of::<M>(),
            reply: Codec::of::<M::Reply>(),
            item: Codec::of::<M::Item>(),
            input: Codec::of::<M::Input>(),
        }
    }

    pub fn priority(&self) -> Priority {
        match self.effect {
            Effect::Stream(priority) => priority,
            _ => Priority::State,
        }
    }
}
