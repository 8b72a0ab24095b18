//! The one error that crosses links and reaches people.

use std::fmt::Display;

use postcard_schema::{Schema, schema::NamedType};
use serde::{Deserialize, Serialize};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// What went wrong and what to do next. Frozen: hello carries it between versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema, thiserror::Error)]
#[error("{message}{}", .hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default())]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None }
    }

    #[must_use]
    pub fn hint(self, next_step: impl Into<String>) -> Self {
        Self { hint: Some(next_step.into()), ..self }
    }
}

/// Turns a library's error into a [`Failure`] that says what was being attempted.
pub trait Context<T> {
    /// `attempt` completes the sentence "could not …".
    fn attempting(self, attempt: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn attempting(self, attempt: impl Display) -> Result<T> {
        self.map_err(|cause| Failure::new(Code::Failed, format!("could not {attempt}: {cause}")))
    }
}

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// Travels as its name, so that a code from another version reads as `failed`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(from = "String", into = "&'static str")]
        pub enum Code {
            $($(#[$doc])* $variant,)*
        }

        impl From<Code> for &'static str {
            fn from(code: Code) -> Self {
                match code {
                    $(Code::$variant => $name,)*
                }
            }
        }

        impl From<String> for Code {
            fn from(name: String) -> Self {
                match name.as_str() {
                    $($name => Self::$variant,)*
                    _ => Self::Failed,
                }
            }
        }
    };
}

codes! {
    Failed = "failed",
    Invalid = "invalid",
    /// The command line itself is wrong.
    Usage = "usage",
    NotFound = "not_found",
    Ambiguous = "ambiguous",
    /// The name, port or other thing asked for is taken.
    Conflict = "conflict",
    /// The machine or the coordinator cannot be reached.
    Offline = "offline",
    /// The link broke after the request left; repeating it under the same command id is safe.
    LinkLost = "link_lost",
    Forbidden = "forbidden",
    OutOfScope = "out_of_scope",
    AgentBlocked = "agent_blocked",
    NeedsUpgrade = "needs_upgrade",
    TooLarge = "too_large",
    Malformed = "malformed",
    TimedOut = "timed_out",
    BadToken = "bad_token",
    PinMismatch = "pin_mismatch",
    BadConfig = "bad_config",
    /// A crash came between recording a command and recording its result.
    Uncertain = "uncertain",
}

impl Schema for Code {
    const SCHEMA: &'static NamedType = String::SCHEMA;
}
