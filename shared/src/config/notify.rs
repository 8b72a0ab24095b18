//! `[notify]`. Apart from `silence` it stays on the coordinator, since a webhook's URL is a secret.

use std::{collections::BTreeMap, num::NonZeroU32};

use serde::{Deserialize, Serialize};

use crate::state::NoticeKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// Seconds without output that count as silence in a monitored pane.
    pub silence: u32,
    /// Seconds that something must last to be news, so that what is dealt with at once is not.
    pub delay: u16,
    /// Kinds that are only listed.
    pub mute: Vec<NoticeKind>,
    pub quiet_hours: QuietHours,
    /// A shell command that gets each notice as JSON on stdin. None when empty.
    pub command: String,
    /// Seconds until the command, or one attempt at a webhook, is given up.
    pub timeout: NonZeroU32,
    pub webhooks: BTreeMap<String, Webhook>,
}

impl Default for Notify {
    fn default() -> Self {
        const TIMEOUT: NonZeroU32 = NonZeroU32::new(30).unwrap();
        Self {
            silence: 30,
            delay: 2,
            mute: Vec::new(),
            quiet_hours: QuietHours::default(),
            command: String::new(),
            timeout: TIMEOUT,
            webhooks: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Webhook {
    /// Off when empty.
    pub url: String,
    pub kind: WebhookKind,
    /// Sent as a bearer token, unless empty.
    pub token: String,
    /// A PEM file of the authorities to trust in place of the public ones, unless empty.
    pub ca_file: String,
}

impl std::fmt::Debug for Webhook {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Webhook").field("kind", &self.kind).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WebhookKind {
    #[default]
    Json,
    Ntfy,
    Slack,
}

/// How the TUI asks its terminal to show a notification.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Escape {
    #[default]
    Off,
    Osc9,
    Osc777,
    Osc99,
}

/// A span of each day, from one minute up to another, written `22:00-07:00`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct QuietHours(Option<(u16, u16)>);

impl QuietHours {
    pub fn include(self, minute_of_day: u16) -> bool {
        self.0.is_some_and(|(from, to)| {
            if from < to {
                (from..to).contains(&minute_of_day)
            } else {
                !(to..from).contains(&minute_of_day)
            }
        })
    }
}

impl TryFrom<String> for QuietHours {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if matches!(text.as_str(), "" | "off") {
            return Ok(Self(None));
        }
        let minute = |time: &str| {
            let (hour, minute) = time.trim().split_once(':')?;
            let (hour, minute): (u16, u16) = (hour.parse().ok()?, minute.parse().ok()?);
            (hour < 24 && minute < 60).then(|| hour * 60 + minute)
        };
        let span = text.split_once('-').and_then(|(from, to)| minute(from).zip(minute(to)));
        let span = span.filter(|(from, to)| from != to);
        span.map(|span| Self(Some(span))).ok_or("write two different times, as 22:00-07:00, or off")
    }
}

impl From<QuietHours> for String {
    fn from(hours: QuietHours) -> Self {
        let time = |minute: u16| format!("{:02}:{:02}", minute / 60, minute % 60);
        hours.0.map_or("off".to_owned(), |(from, to)| format!("{}-{}", time(from), time(to)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_hours_include_their_start_and_may_cross_midnight() {
        let quiet_at = |text: &str| {
            let hours = QuietHours::try_from(text.to_owned()).unwrap();
            assert_eq!(String::from(hours), text);
            [0, 6 * 60 + 59, 7 * 60, 22 * 60 + 29, 22 * 60 + 30].map(|at| hours.include(at))
        };
        assert_eq!(quiet_at("22:30-07:00"), [true, true, false, false, true]);
        assert_eq!(quiet_at("07:00-22:30"), [false, false, true, true, false]);
        assert_eq!(quiet_at("off"), [false; 5]);
        for bad in ["22-7", "24:00-07:00", "9:60-10:00", "08:00-08:00", "9999:00-1:00", "night"] {
            assert!(QuietHours::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }
}
