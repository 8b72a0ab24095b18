//! State as a set of keyed tables, and a change as one row put or removed.

use serde_json::Value;

use crate::rpc::Message;

pub trait Tables: Default + Send + 'static {
    type Change: Message + Clone;

    /// False if the state already was so.
    fn apply(&mut self, change: Self::Change) -> bool;

    /// The changes that turn `self` into `newer`.
    fn changes_to(&self, newer: &Self) -> Vec<Self::Change>;

    /// An event's name, such as `pane.updated`, and its data.
    fn describe(change: &Self::Change) -> (&'static str, Value);

    fn snapshot(&self) -> Vec<Self::Change> {
        Self::default().changes_to(self)
    }
}

/// Declares a state struct with a map for each table, and its enum of changes.
macro_rules! tables {
    (
        $(#[$doc:meta])* $state:ident, $change:ident {
            $($(#[$field_doc:meta])* $field:ident: $variant:ident($key:ty => $row:ty) = $event:literal,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $state {
            $($(#[$field_doc])* pub $field: std::collections::BTreeMap<$key, $row>,)*
        }

        /// A row's new value, or `None` for its removal.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
        #[allow(clippy::large_enum_variant, reason = "changes are short-lived")]
        #[serde(rename_all = "snake_case")]
        pub enum $change {
            $($variant($key, Option<$row>),)*
        }

        impl super::Tables for $state {
            type Change = $change;

            fn apply(&mut self, change: $change) -> bool {
                match change {
                    $(
                        $change::$variant(key, None) => self.$field.remove(&key).is_some(),
                        $change::$variant(key, Some(row)) => {
                            let differs = self.$field.get(&key) != Some(&row);
                            self.$field.insert(key, row);
                            differs
                        }
                    )*
                }
            }

            fn changes_to(&self, newer: &Self) -> Vec<$change> {
                let mut changes = Vec::new();
                $(
                    let gone = self.$field.keys().filter(|key| !newer.$field.contains_key(*key));
                    changes.extend(gone.map(|key| $change::$variant(key.clone(), None)));
                    let put = newer.$field.iter().filter(|(key, row)| self.$field.get(*key) != Some(row));
                    changes.extend(put.map(|(key, row)| $change::$variant(key.clone(), Some(row.clone()))));
                )*
                changes
            }

            fn describe(change: &$change) -> (&'static str, serde_json::Value) {
                match change {
                    $(
                        $change::$variant(key, None) => {
                            (concat!($event, ".removed"), serde_json::json!({ "key": key }))
                        }
                        $change::$variant(key, Some(row)) => {
                            (concat!($event, ".updated"), serde_json::json!({ "key": key, "value": row }))
                        }
                    )*
                }
            }
        }
    };
}

pub(super) use tables;

/// Gives enums without fields their JSON names as `Display` and `FromStr`.
macro_rules! named {
    ($($kind:ty),*) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(formatter)
            }
        }

        impl std::str::FromStr for $kind {
            type Err = serde::de::value::Error;

            fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
                Self::deserialize(serde::de::value::StrDeserializer::new(name))
            }
        }
    )*};
}

pub(crate) use named;
