//! Names for things, unique across a fleet without asking anyone.

use std::fmt;

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

/// No vowels, so that an id never spells a word that someone would pick as a name.
const ALPHABET: &[u8] = b"0123456789bcdfghjkmnpqrstvwxz";

macro_rules! id {
    ($(#[$doc:meta])* $name:ident $(, random($prefix:literal, $length:literal))?) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, Schema)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }

            $(
                pub fn random() -> Self {
                    let pick = |_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())]);
                    Self(std::iter::once($prefix).chain((0..$length).map(pick)).collect())
                }

                /// Whether `text` could be an id of this kind.
                pub fn has_shape(text: &str) -> bool {
                    text.strip_prefix($prefix).is_some_and(|rest| {
                        rest.len() == $length && rest.bytes().all(|byte| ALPHABET.contains(&byte))
                    })
                }
            )?
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

id!(PaneId, random('p', 8));
id!(TaskId, random('t', 8));
id!(MessageId, random('n', 8));
id!(RuleId, random('r', 6));
id!(
    /// Stays the same when the machine's name or key changes.
    MachineId,
    random('m', 8)
);
id!(
    /// Lets a command be repeated without acting twice.
    CommandId,
    random('c', 16)
);
id!(
    /// A repository's normalised remote, else its root commit.
    ProjectId
);

/// Milliseconds since the Unix epoch.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Schema,
)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub fn now() -> Self {
        let elapsed = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(elapsed.as_millis() as u64)
    }

    pub fn age(self, now: Self) -> std::time::Duration {
        std::time::Duration::from_millis(now.0.saturating_sub(self.0))
    }
}

/// RFC 3339, to the second.
impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const END_OF_YEAR_9999: u64 = 253_402_300_799_000;
        let elapsed = std::time::Duration::from_millis(self.0.min(END_OF_YEAR_9999));
        humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + elapsed).fmt(formatter)
    }
}
