//! The ways out that need no TUI. Each has a lane of its own, so a slow one delays no other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use muster_shared::{
    config::{Notify, Webhook},
    methods::ChannelOutcome,
    state::Notice,
    text::one_line,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinSet};

use super::{command, webhook};
use crate::{Coordinator, fleet::machine_name};

/// Notices that one channel may be behind. One more is dropped, with a warning.
const BACKLOG: usize = 64;
/// The waits before a webhook's second and third attempts.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

pub struct Message {
    pub notice: Notice,
    /// What the command and a plain webhook get.
    pub json: Value,
}

impl Message {
    pub fn new(coordinator: &Coordinator, notice: Notice) -> Arc<Self> {
        let Notice { key, kind, title, body, machine, pane, at, .. } = &notice;
        let machine = machine.as_ref().map(|id| coordinator.fleet.read(|s| machine_name(s, id)));
        let json = json!({
            "key": key, "kind": kind, "title": title, "body": body,
            "machine": machine, "pane": pane, "at": at.to_string(),
        });
        Arc::new(Self { notice, json })
    }
}

/// Why a notice did not arrive. It never holds a URL or a token.
pub enum Miss {
    /// Another attempt may do better.
    Passing(String),
    Final(String),
}

enum Way {
    Command(String),
    Webhook(Webhook),
}

struct Delivery {
    channel: String,
    way: Way,
    timeout: Duration,
    message: Arc<Message>,
}

impl Delivery {
    fn all(settings: &Notify, message: &Arc<Message>) -> Vec<Self> {
        let command = Some(&settings.command).filter(|command| !command.is_empty());
        let command = command.map(|command| ("command".to_owned(), Way::Command(command.clone())));
        let webhooks = settings.webhooks.iter().filter(|(_, hook)| !hook.url.is_empty());
        let webhooks = webhooks.map(|(name, hook)| {
            (format!("webhook {}", one_line(name, 64)), Way::Webhook(hook.clone()))
        });
        let timeout = Duration::from_secs(settings.timeout.get().into());
        let delivery = |(channel, way)| Self { channel, way, timeout, message: message.clone() };
        command.into_iter().chain(webhooks).map(delivery).collect()
    }

    async fn attempt(&self) -> Result<(), Miss> {
        match &self.way {
            Way::Command(line) => {
                command::run(line, &self.message.json, self.timeout).await.map_err(Miss::Final)
            }
            Way::Webhook(hook) => {
                let (hook, message, timeout) = (hook.clone(), self.message.clone(), self.timeout);
                let post =
                    tokio::task::spawn_blocking(move || webhook::post(&hook, &message, timeout));
                post.await.unwrap_or_else(|_| Err(Miss::Final("it was cut short".to_owned())))
            }
        }
    }

    async fn persist(self) {
        let mut pauses = PAUSES.into_iter();
        loop {
            match (self.attempt().await, pauses.next()) {
                (Ok(()), _) => return,
                (Err(Miss::Passing(_)), Some(pause)) => tokio::time::sleep(pause).await,
                (Err(Miss::Passing(why) | Miss::Final(why)), _) => {
                    return tracing::warn!("{} missed a notice: {why}", self.channel);
                }
            }
        }
    }
}

#[derive(Default)]
pub struct Channels {
    lanes: Mutex<HashMap<String, mpsc::Sender<Delivery>>>,
}

impl Channels {
    pub fn send(&self, settings: &Notify, message: Arc<Message>) {
        let deliveries = Delivery::all(settings, &message);
        let mut lanes = self.lanes.lock();
        lanes.retain(|channel, _| deliveries.iter().any(|wanted| wanted.channel == *channel));
        for delivery in deliveries {
            let channel = delivery.channel.clone();
            if lanes.entry(channel.clone()).or_insert_with(open_lane).try_send(delivery).is_err() {
                tracing::warn!("{channel} missed a notice: it is {BACKLOG} behind");
            }
        }
    }
}

fn open_lane() -> mpsc::Sender<Delivery> {
    let (lane, mut deliveries) = mpsc::channel::<Delivery>(BACKLOG);
    tokio::spawn(async move {
        while let Some(delivery) = deliveries.recv().await {
            delivery.persist().await;
        }
    });
    lane
}

/// One attempt at every channel, all at once and ahead of their backlogs.
pub async fn try_each(settings: &Notify, message: Arc<Message>) -> Vec<ChannelOutcome> {
    let attempts = Delivery::all(settings, &message).into_iter().map(async |delivery| {
        let problem = delivery.attempt().await.err();
        let problem = problem.map(|(Miss::Passing(why) | Miss::Final(why))| why);
        ChannelOutcome { channel: delivery.channel, problem }
    });
    let mut outcomes = attempts.collect::<JoinSet<_>>().join_all().await;
    outcomes.sort_by(|a, b| a.channel.cmp(&b.channel));
    outcomes
}
