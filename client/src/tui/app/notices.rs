//! Passing the coordinator's news on to the person at this terminal.

use muster_shared::state::{FleetChange, Notice, NoticeKind};

use super::App;
use crate::tui::{net::notices, terminal};

pub(super) fn among(changes: &[FleetChange]) -> Vec<Notice> {
    let notice = |change: &FleetChange| match change {
        FleetChange::Notice(_, notice) => notice.clone(),
        _ => None,
    };
    changes.iter().filter_map(notice).collect()
}

impl App {
    /// Notices that arrive together, as after an outage, make one notification.
    pub(super) fn announce(&mut self, mut news: Vec<Notice>) {
        let attended = self.typing_into().filter(|_| self.keyboard.terminal_has_focus);
        news.retain(|notice| {
            !notice.silent && (attended.is_none() || notice.pane.as_ref() != attended)
        });
        let Some(Notice { mut title, body, kind, .. }) = news.pop() else { return };
        if !news.is_empty() {
            title = format!("{title}, and {} more", news.len());
        }
        let ui = &self.settings.config.ui;
        let in_tmux = std::env::var_os("TMUX").is_some_and(|socket| !socket.is_empty());
        self.display.canvas.pass(&terminal::notification(ui.escape, &title, &body, in_tmux));
        if ui.bell {
            self.display.canvas.ring();
        }
        if ui.desktop {
            self.run(notices::on_desktop(&title, &body, kind == NoticeKind::Test));
        }
        self.status.say(&title);
    }
}
