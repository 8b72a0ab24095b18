//! The notifications menu, and what it leads to.

use muster_shared::{
    methods::{ChannelOutcome, ConfigSet, Notices, NotifySnooze},
    rpc::Target,
    text::one_line,
};

use super::{Editor, Form, Intent, Menu, form::Field, menu::Item};
use crate::tui::{
    fleet::Fleet,
    layout::Page,
    net::{notices, requests::Request},
};

const MOST_LISTED: usize = 9;
const HOUR: u32 = 3600;

/// The latest notices, each leading to its pane, and then what can be done about the next.
pub fn menu(fleet: &Fleet, notices: Notices) -> Menu {
    let recent = notices.recent.iter().take(MOST_LISTED).zip(1..).map(|(notice, number)| {
        let page = notice.pane.clone().map(Page::Pane).filter(|page| fleet.has(page));
        let words = [notice.title.as_str(), &notice.body].join(": ");
        let label = one_line(words.trim_end_matches(": "), 70);
        Item::new(number, label, page.map_or(Intent::Nothing, Intent::Open))
    });
    let mut items: Vec<_> = recent.collect();
    let snooze = |key, label, seconds, said: &str| {
        let request = Request::saying(Target::Fleet, NotifySnooze { seconds }, said.to_owned());
        Item::new(key, label, Intent::Run(request))
    };
    if fleet.may_act() {
        if notices.snoozed_until.is_some() {
            items.push(snooze("r", "End the snooze", 0, "The snooze is over"));
        }
        items.extend([
            snooze("s", "Snooze for an hour", HOUR, "Snoozed for an hour"),
            snooze("S", "Snooze for 8 hours", 8 * HOUR, "Snoozed for 8 hours"),
            Item::new("h", "Set quiet hours", Intent::Ask(Box::new(quiet_hours(&notices)))),
            Item::new("t", "Send a test", Intent::Run(notices::test())),
        ]);
    }
    Menu { title: "Notifications".to_owned(), text: notices.summary(), items, ..Menu::default() }
}

fn quiet_hours(notices: &Notices) -> Form {
    let now = Some(notices.quiet_hours.as_str()).filter(|hours| *hours != "off");
    let field = Field::text("From-to", Editor::line(now.unwrap_or_default()), "off");
    let submit = |[value]: [String; 1]| {
        let set = ConfigSet { key: "notify.quiet_hours".to_owned(), value };
        Ok(Intent::Run(Request::saying(Target::Fleet, set, "Quiet hours are set".to_owned())))
    };
    Form::new("Quiet hours", "set", [field], submit)
        .note("Such as 22:00-07:00, by the coordinator's clock.")
}

pub fn tested(outcomes: &[ChannelOutcome]) -> Menu {
    let item = |outcome| Item::new("", notices::describe(outcome), Intent::Nothing);
    let mut items: Vec<_> = outcomes.iter().map(item).collect();
    items.push(Item::new("esc", "Close", Intent::Nothing));
    let text = if outcomes.is_empty() {
        "It went to every open TUI. No notify.command or notify.webhooks are set."
    } else {
        "It went to every open TUI, and:"
    };
    Menu { title: "The test".to_owned(), text: text.to_owned(), items, ..Menu::default() }
}
