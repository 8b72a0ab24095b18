//! The methods about inboxes.

use std::{sync::Arc, time::Duration};

use muster_shared::{
    Code, Failure, MessageId, PaneId, Result, Timestamp,
    methods::{AgentPrompt, InboxAdd, InboxCancel, InboxList, InboxWait},
    rpc::Router,
    state::AgentState,
    text,
};

use super::{Inbox, courier::after, letter::Letter};
use crate::{Call, agents::session::Session};

const LONGEST_MESSAGE: usize = 256 << 10;
const USUAL_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

pub(in crate::agents) fn routes(router: &mut Router<Call>) {
    router.call(add);
    router.call(async |call: Call, InboxWait { id }| inbox(&call)?.outcome(&id).await);
    router.call(async |call: Call, InboxCancel { id }| inbox(&call)?.cancel(&id).await);
    router.call(async |call: Call, _: InboxList| Ok(inbox(&call)?.list()));
    router.call(async |call: Call, AgentPrompt { text }| {
        let inbox = inbox(&call)?;
        inbox.outcome(&add(call, InboxAdd::new(text, false)).await?).await
    });
}

fn inbox(call: &Call) -> Result<Arc<Inbox>> {
    let agents = &call.node.agents;
    Ok(agents.inboxes.of(agents.session(call.pane()?.id())?.id()))
}

async fn add(call: Call, InboxAdd { id, text, queue, expires }: InboxAdd) -> Result<MessageId> {
    if !MessageId::has_shape(id.as_str()) {
        return Err(Failure::new(Code::Invalid, "that cannot be a message's id")
            .hint("leave the id out, and one is made"));
    }
    let (text, created) = (checked(&text)?, Timestamp::now());
    let letter = Letter {
        id: id.clone(),
        is_command: text.starts_with(['/', '!']),
        text,
        is_patient: queue,
        from: call.origin.as_ref().map(ToString::to_string).or(call.person.clone()),
        created,
        expires: after(created, expires.map_or(USUAL_LIFE, Duration::from_secs)),
        ..Letter::default()
    };
    let session = call.node.agents.session(call.pane()?.id())?;
    inbox(&call)?.add(letter, || admit(&session, queue)).await.map(|()| id)
}

impl super::Inboxes {
    /// For a first prompt that cannot go on the agent's command line.
    pub(in crate::agents) async fn post_first(&self, pane: &PaneId, text: &str) -> Result<()> {
        let (id, text, created) = (MessageId::random(), checked(text)?, Timestamp::now());
        let (is_command, expires) = (text.starts_with(['/', '!']), after(created, USUAL_LIFE));
        let letter = Letter {
            id,
            text,
            is_command,
            is_patient: true,
            created,
            expires,
            ..Letter::default()
        };
        self.of(pane).add(letter, || Ok(())).await
    }
}

fn checked(message: &str) -> Result<String> {
    if message.len() > LONGEST_MESSAGE {
        let cause = format!("a message may be up to {} KiB", LONGEST_MESSAGE >> 10);
        return Err(Failure::new(Code::TooLarge, cause).hint("put it in a file and name that"));
    }
    match text::printable(message).trim() {
        "" => Err(Failure::new(Code::Invalid, "the message is empty").hint("say what to do")),
        message => Ok(message.to_owned()),
    }
}

fn admit(session: &Session, queue: bool) -> Result<()> {
    let id = session.id();
    let look = format!("look with `muster --pane {id}`, or send it with --queue");
    session.check(|tracker| {
        let (code, cause, hint) = match (&tracker.agent().question, tracker.agent().state) {
            _ if session.has_left(tracker) => {
                (Code::Conflict, "no longer runs its agent".to_owned(), "start another".to_owned())
            }
            _ if queue || session.will_answer(tracker) => return Ok(()),
            (Some(question), _) => (
                Code::AgentBlocked,
                format!("is asking: {}", text::one_line(&question.text, 300)),
                format!("answer with `muster agent answer {id} allow|deny|NUMBER`, or use --queue"),
            ),
            (_, AgentState::LoggedOut) => (Code::AgentBlocked, "is not signed in".to_owned(), look),
            (_, AgentState::Unknown) => (Code::Conflict, "is in an unknown state".to_owned(), look),
            _ => return Ok(()),
        };
        Err(Failure::new(code, format!("nothing was typed, since {id} {cause}")).hint(hint))
    })
}
