//! OpenCode. Its own server says what it does and takes answers; its screen shows the input box.

mod feed;
mod last_answer;
mod picture;
mod screen;
mod server;

use std::sync::Arc;

pub use last_answer::last_answer;
use muster_shared::{Result, methods::Answer, state::Question};

use super::{Adapter, Pending, Prepared, Site};
use crate::agents::{
    reading::{Reading, Snapshot},
    session::Session,
};

pub(super) struct OpenCode;

impl Adapter for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn wiring(&self) -> Vec<String> {
        Vec::new()
    }

    fn prepare<'a>(&'a self, site: &'a Site<'a>) -> Pending<'a, Result<Prepared>> {
        Box::pin(async { server::prepare(site.arguments) })
    }

    fn accompany(&self, session: Arc<Session>) -> Pending<'static, ()> {
        Box::pin(feed::follow(session))
    }

    fn read(&self, screen: &Snapshot) -> Reading {
        screen::read(screen)
    }

    fn prompts_since<'a>(
        &self,
        session: &'a Session,
        since: muster_shared::Timestamp,
    ) -> Pending<'a, Option<Vec<String>>> {
        Box::pin(feed::prompts_since(session, since))
    }

    fn typed(&self, screen: &Snapshot) -> Option<String> {
        screen::InputBox::of(screen).map(|input| input.typed)
    }

    fn answer<'a>(
        &self,
        session: &'a Session,
        question: &'a Question,
        answer: Answer,
    ) -> Pending<'a, Result<()>> {
        Box::pin(feed::answer(session, question, answer))
    }

    fn is_limit(&self, error: &str) -> bool {
        is_limit(error)
    }

    fn is_about_a_tool(&self, _status_message: &str) -> bool {
        true
    }
}

fn is_limit(error: &str) -> bool {
    let error = error.to_lowercase();
    ["usage limit", "usage exceeded", "limit reached", "quota"].iter().any(|w| error.contains(w))
}
