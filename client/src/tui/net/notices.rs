//! The requests about notifications, and the desktop's own.

use std::{process::Stdio, time::Duration};

use muster_shared::{
    Code, Failure,
    methods::{ChannelOutcome, NotifyList, NotifyTest},
    rpc::Target,
};
use tokio::process::Command;

use super::requests::{Outcome, Request};

const DESKTOP_PATIENCE: Duration = Duration::from_secs(10);

pub fn list() -> Request {
    Request::call("", Target::Fleet, NotifyList {}, Outcome::Notices)
}

pub fn test() -> Request {
    Request::call("Sending a test", Target::Fleet, NotifyTest {}, Outcome::Tested)
}

pub fn describe(ChannelOutcome { channel, problem }: &ChannelOutcome) -> String {
    problem.as_ref().map_or(format!("{channel}: sent"), |why| format!("{channel} failed: {why}"))
}

/// Many terminals have no desktop behind them, so only a test tells of a failure.
pub fn on_desktop(title: &str, body: &str, is_test: bool) -> Request {
    let mut command = desktop_command(title, body);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    Request::new("", async move |_| {
        let cause = match tokio::time::timeout(DESKTOP_PATIENCE, command.status()).await {
            Ok(Ok(status)) if status.success() => return Ok(Outcome::Nothing),
            _ if !is_test => return Ok(Outcome::Nothing),
            Ok(Ok(status)) => status.to_string(),
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => "no answer".to_owned(),
        };
        let program = command.as_std().get_program().display();
        Err(Failure::new(Code::Failed, format!("No desktop notification: {program}: {cause}"))
            .hint("over ssh, set ui.escape instead"))
    })
}

fn desktop_command(title: &str, body: &str) -> Command {
    if cfg!(target_os = "macos") {
        let show = "display notification (item 2 of texts) with title (item 1 of texts)";
        let mut command = Command::new("osascript");
        command.args(["-e", "on run texts", "-e", show, "-e", "end run", "--", title, body]);
        return command;
    }
    // The body is read for backslash escapes, and then as markup.
    let escapes = [('\\', "\\\\"), ('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;")];
    let body = escapes.iter().fold(body.to_owned(), |body, (from, to)| body.replace(*from, to));
    let mut command = Command::new("notify-send");
    command.args(["--app-name=Muster", "--", title, &body]);
    command
}
