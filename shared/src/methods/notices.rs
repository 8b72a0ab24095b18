//! Messages about notifications.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::{Timestamp, state::Notice};

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct NotifyList {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct Notices {
    /// Newest first.
    pub recent: Vec<Notice>,
    pub snoozed_until: Option<Timestamp>,
    /// Such as `22:00-07:00`, or `off`.
    pub quiet_hours: String,
    /// Whether it is now within them.
    pub is_quiet: bool,
}

impl Notices {
    /// Whether people are being told, in a sentence.
    pub fn summary(&self) -> String {
        let hours = &self.quiet_hours;
        match self.snoozed_until {
            Some(until) => {
                let minutes = Timestamp::now().age(until).as_secs().div_ceil(60);
                let left = humantime::format_duration(std::time::Duration::from_secs(minutes * 60));
                format!("Snoozed for {left} more. Quiet hours: {hours}.")
            }
            None if self.is_quiet => format!("Silent now. Quiet hours: {hours}."),
            None => format!("Notifications are on. Quiet hours: {hours}."),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct NotifySnooze {
    /// From now. Zero ends a snooze.
    pub seconds: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct NotifyTest {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct ChannelOutcome {
    /// `command`, or `webhook NAME`.
    pub channel: String,
    /// Why it did not arrive.
    pub problem: Option<String>,
}
