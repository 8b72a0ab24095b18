//! Following OpenCode's server, and answering through it.

use std::{collections::HashMap, sync::Arc};

use muster_shared::{
    Code, Failure, Result, Timestamp,
    methods::Answer,
    state::{AgentState, Conversation, Question, QuestionKind},
};
use serde_json::{Value, json};

use super::{
    picture::{Picture, is_id, labels, text},
    server::Server,
};
use crate::agents::{
    event::Event,
    reading::{Reading, Snapshot},
    session::Session,
    status::{Phase, Status},
    tracker::Evidence,
};

/// The stream has a heartbeat, so it is let go while the pane is quiet. Whatever OpenCode does
/// next, it draws.
pub(super) async fn follow(session: Arc<Session>) {
    let Some(server) = Server::of_launch(&session.folder).await else { return };
    let mut changes = session.pane.changes();
    let mut feed =
        Feed { session: &session, server, picture: Picture::default(), told: Vec::new() };
    // It draws only once it has the port. Before that, someone else might be listening there.
    while !feed.has_started() && changes.changed().await.is_ok() {}
    while !session.tracked(|tracker| tracker.has_exited()) {
        if let Err(failure) = feed.until_quiet().await {
            tracing::debug!("{} falls back on its screen: {failure}", session.id());
            feed.told.clear();
            let nothing = Status { phase: Phase::Clear, id: None, message: None };
            session.observe(Evidence::Event(Event::Says(nothing, None)));
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

struct Feed<'a> {
    session: &'a Session,
    server: Server,
    picture: Picture,
    /// The events last given to the session.
    told: Vec<Event>,
}

impl Feed<'_> {
    fn has_started(&self) -> bool {
        let snapshot = || self.session.pane.with_screen(Snapshot::of);
        self.session.tracked(|tracker| tracker.agent().turn > 0)
            || snapshot()
                .is_some_and(|screen| super::screen::read(&screen) != Reading::Unrecognised)
    }

    async fn until_quiet(&mut self) -> Result<()> {
        let mut events = self.server.events()?;
        let mut drawing = self.session.pane.changes();
        while let Some(event) = events.recv().await {
            let details = &event["properties"];
            match text(&event["type"]) {
                "server.connected" => self.catch_up().await?,
                "server.heartbeat" if !drawing.has_changed().unwrap_or(false) => return Ok(()),
                "server.heartbeat" => drawing.mark_unchanged(),
                "session.status" => {
                    self.set_status(text(&details["sessionID"]), &details["status"]).await?;
                }
                "message.part.delta" => continue,
                kind => self.picture.take(kind, details),
            }
            self.tell();
        }
        Err(Failure::new(Code::Failed, "OpenCode's events ended"))
    }

    async fn set_status(&mut self, id: &str, status: &Value) -> Result<()> {
        let is_new = status["type"] != "idle" && !self.picture.is_busy(id) && is_id(id);
        let info = match is_new {
            true => self.server.get(&format!("/session/{id}")).await?,
            false => Value::Null,
        };
        self.picture.set_status(id, status, &info);
        Ok(())
    }

    /// Asks for everything, since events are not kept for a listener that was away.
    async fn catch_up(&mut self) -> Result<()> {
        let agent = self.session.tracked(|tracker| tracker.agent().clone());
        self.picture = Picture::default();
        self.picture.conversation = agent.conversation.map(|conversation| conversation.id);
        let statuses = self.server.get("/session/status").await?;
        let statuses: HashMap<String, Value> = serde_json::from_value(statuses).unwrap_or_default();
        for (id, status) in &statuses {
            self.set_status(id, status).await?;
        }
        for kind in ["permission", "question"] {
            let requests = self.server.get(&format!("/{kind}")).await?;
            for request in requests.as_array().into_iter().flatten() {
                self.picture.take(&format!("{kind}.asked"), request);
            }
        }
        let needs_ending = matches!(
            agent.state,
            AgentState::Working | AgentState::Waiting | AgentState::LoggedOut
        );
        if let Some(id) = self.picture.conversation.clone().filter(|id| is_id(id))
            && (needs_ending || self.picture.is_busy(&id))
        {
            let last = &self.server.get(&format!("/session/{id}/message?limit=1")).await?[0];
            match self.picture.is_busy(&id) {
                true => (last["parts"].as_array().into_iter().flatten())
                    .for_each(|part| self.picture.take_part(part)),
                false => self.picture.end(&last["info"]["error"]),
            }
        }
        Ok(())
    }

    fn tell(&mut self) {
        let Picture { conversation, .. } = &self.picture;
        let conversation = conversation.clone().map(|id| Conversation { id, path: None });
        let question = self.picture.question().cloned();
        let under_way = Event::UnderWay {
            tools: self.picture.tools(),
            subagents: self.picture.subagents(),
            request: question.as_ref().map(|question| question.tool.clone().unwrap_or_default()),
        };
        let now: Vec<Event> = (conversation.map(Event::Conversation).into_iter())
            .chain([under_way, Event::Says(self.picture.status(), question)])
            .collect();
        if now != self.told {
            now.iter().for_each(|event| self.session.observe(Evidence::Event(event.clone())));
            self.told = now;
        }
    }
}

/// `None` unless the conversation's latest messages reach back that far.
pub(super) async fn prompts_since(session: &Session, since: Timestamp) -> Option<Vec<String>> {
    const LATEST: usize = 50;
    let id = session.tracked(|tracker| Some(tracker.agent().conversation.as_ref()?.id.clone()));
    let path = format!("/session/{}/message?limit={LATEST}", id.filter(|id| is_id(id))?);
    let messages = Server::of_launch(&session.folder).await?.get(&path).await.ok()?;
    let is_recent = |message: &&Value| message["info"]["time"]["created"].as_u64() >= Some(since.0);
    let recent: Vec<&Value> = messages.as_array()?.iter().filter(is_recent).collect();
    let prompts = recent.iter().filter(|message| message["info"]["role"] == "user");
    let parts = prompts.filter_map(|message| message["parts"].as_array()).flatten();
    (recent.len() < LATEST).then(|| parts.map(|part| text(&part["text"]).to_owned()).collect())
}

/// The question's id is the request's, so an answer can reach no other.
pub(super) async fn answer(session: &Session, question: &Question, answer: Answer) -> Result<()> {
    let Question { id, choices, kind, .. } = question;
    let server = Server::of_launch(&session.folder).await.ok_or_else(|| {
        Failure::new(Code::Failed, "OpenCode's port is not known")
            .hint(format!("answer in the pane, with `muster --pane {}`", session.id()))
    })?;
    let not_a_choice = || {
        let hint = match choices.len() {
            0 => format!("answer in the pane, with `muster --pane {}`, or deny", session.id()),
            count => format!("answer with a number from 1 to {count}, or deny"),
        };
        Failure::new(Code::Invalid, "that is not one of this question's choices").hint(hint)
    };
    let permit = |reply| (format!("/permission/{id}/reply"), json!({ "reply": reply }));
    let (path, body) = match (kind, answer) {
        (QuestionKind::Permission, Answer::Allow | Answer::Choice(1)) => permit("once"),
        (QuestionKind::Permission, Answer::Choice(2)) => permit("always"),
        (QuestionKind::Permission, Answer::Deny | Answer::Choice(3)) => permit("reject"),
        (QuestionKind::Choice, Answer::Deny) => (format!("/question/{id}/reject"), json!({})),
        (QuestionKind::Choice, Answer::Choice(number @ 1..)) => {
            // The labels in the question have been cleaned for display.
            let open = server.get("/question").await?;
            let request = open.as_array().into_iter().flatten().find(|open| open["id"] == **id);
            let labels = request.map(labels).unwrap_or_default();
            let label = labels.get(usize::from(number) - 1).ok_or_else(not_a_choice)?;
            (format!("/question/{id}/reply"), json!({ "answers": [[label]] }))
        }
        _ => return Err(not_a_choice()),
    };
    server.post(&path, body).await.map(drop)
}
