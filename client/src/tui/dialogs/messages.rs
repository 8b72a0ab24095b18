//! Writing to agents, their inboxes, and permission rules.

use std::fmt::Write;

use muster_shared::{
    Code, Failure, PaneId, Result,
    methods::{InboxAdd, InboxCancel, RuleAdd, RuleRemove, RuleRow},
    rpc::Target,
    rules::Verdict,
    state::{MessageState, Pane},
    text::one_line,
};

use super::{
    Editor, Form, Intent, Menu,
    form::Field,
    menu::Item,
    menus::{confirm, picker},
};
use crate::{
    broadcast::reason_to_skip,
    tui::{
        actions::Action,
        fleet::{Fleet, Place},
        layout::Page,
        net::requests::{self, Request},
    },
};

const SKIP_WAITING: &str = "skip those agents";
const INCLUDE_WAITING: &str = "queue behind the question";
/// Recipients beyond these are counted and not named.
const MOST_NAMED: usize = 12;

fn message_field() -> Field {
    Field::text("Message", Editor::multiline(), "It is typed when the agent next rests").required()
}

fn name(fleet: &Fleet, id: &PaneId) -> String {
    one_line(&fleet.label(&Page::Pane(id.clone())), 30)
}

pub fn write(fleet: &Fleet, id: PaneId) -> Form {
    Form::new(
        format!("Message to {}", name(fleet, &id)),
        "send",
        [message_field()],
        move |[text]| {
            let said = "The message is in its inbox".to_owned();
            Ok(Intent::Run(Request::saying(Target::pane(&id), InboxAdd::new(text, true), said)))
        },
    )
}

pub fn inbox(fleet: &Fleet, id: &PaneId, pane: &Pane) -> Menu {
    let inbox = &pane.inbox;
    let choices = inbox.first.iter().map(|message| {
        let verb = if message.state == MessageState::Uncertain { "Dismiss" } else { "Cancel" };
        let detail =
            message.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        let cancel = Request::quiet(Target::pane(id), InboxCancel { id: message.id.clone() });
        (format!("{verb} “{}”\n{}{detail}", message.text, message.state), Intent::Run(cancel))
    });
    let mut menu =
        picker(&format!("Inbox of {}", name(fleet, id)), choices.collect(), inbox.first.len());
    menu.items.push(Item::new("i", "Write a message", Intent::Do(Action::WriteMessage)));
    let count = inbox.queued.saturating_add(inbox.uncertain) as usize;
    menu.text = match count.saturating_sub(inbox.first.len()) {
        _ if count == 0 => "No message is queued or uncertain.".to_owned(),
        0 => String::new(),
        more => format!("`muster agent inbox {id}` lists {more} more."),
    };
    menu
}

/// To the agents of the project in view, of its machine, or of the fleet.
pub fn broadcast(fleet: &Fleet, place: &Place) -> Form {
    let agents = |project: bool, machine: bool| -> Vec<(PaneId, String, Pane)> {
        let mut panes = fleet.panes();
        panes.retain(|(_, placed)| {
            let own_project = placed.pane.branch.as_ref().map(|branch| &branch.project);
            placed.pane.agent.is_some()
                && (!project || own_project == place.project.as_ref())
                && (!machine || Some(&placed.machine) == place.machine.as_ref())
        });
        let named = panes.into_iter().map(|(id, placed)| {
            let name = format!("{} on {}", name(fleet, id), fleet.machine_name(&placed.machine));
            (id.clone(), name, placed.pane.clone())
        });
        named.collect()
    };
    let groups = [
        place
            .project
            .as_ref()
            .map(|id| (format!("agents in {}", fleet.project_name(id)), agents(true, false))),
        place
            .machine
            .as_ref()
            .map(|id| (format!("agents on {}", fleet.machine_name(id)), agents(false, true))),
        Some(("every agent".to_owned(), agents(false, false))),
    ];
    let groups: Vec<_> = groups.into_iter().flatten().collect();
    let fields = [
        message_field(),
        Field::choice("To", groups.iter().map(|group| group.0.clone()).collect(), None),
        Field::choice("Waiting", [SKIP_WAITING, INCLUDE_WAITING].map(str::to_owned).into(), None),
    ];
    Form::new("Broadcast", "review", fields, move |[text, to, waiting]| {
        let agents = groups.iter().find(|group| group.0 == to).map_or(&[][..], |group| &group.1);
        confirm_broadcast(text, agents, waiting == INCLUDE_WAITING)
    })
}

fn confirm_broadcast(
    message: String,
    agents: &[(PaneId, String, Pane)],
    includes_waiting: bool,
) -> Result<Intent> {
    let (mut text, mut recipients) = (String::new(), Vec::new());
    for (index, (id, name, pane)) in agents.iter().enumerate() {
        let skipped = reason_to_skip(pane, includes_waiting);
        recipients.extend(skipped.is_none().then(|| (id.clone(), name.clone())));
        if index < MOST_NAMED {
            let note = skipped.map(|why| format!(" (skipped: {why})")).unwrap_or_default();
            let _ = writeln!(text, "{name}{note}");
        } else if index == MOST_NAMED {
            let _ = writeln!(text, "and {} more", agents.len() - index);
        }
    }
    let title = match recipients.len() {
        0 => return Err(Failure::new(Code::NotFound, "No agent there can take a message now.")),
        1 => "Send to 1 agent?".to_owned(),
        count => format!("Send to {count} agents?"),
    };
    let send = Item::new("y", "Send", Intent::Run(requests::broadcast(recipients, message)));
    Ok(Intent::Confirm(Box::new(confirm(title, text.trim_end(), vec![send]))))
}

/// Shows the rule that an answer would become. Once added, it answers the open question too.
pub fn always(fleet: &Fleet, id: &PaneId, question: &str, verdict: Verdict) -> Result<Menu> {
    let open =
        fleet.pane(id).and_then(|pane| Some((pane, pane.agent.as_ref()?.question.as_ref()?)));
    let (pane, open) = (open.filter(|(_, open)| open.id == question))
        .ok_or_else(|| Failure::new(Code::Conflict, "That question is no longer open"))?;
    let project = pane.branch.as_ref().map(|branch| fleet.project_name(&branch.project).to_owned());
    let rule = RuleAdd { project, ..RuleAdd::for_question(pane, open, verdict)? };
    let text = format!("From now on, on every machine:\n{rule}");
    let add = Request::saying(Target::Fleet, rule, "Added the rule; P lists the rules".to_owned());
    Ok(confirm(
        "Add this rule?".to_owned(),
        &text,
        vec![Item::new("y", "Add it", Intent::Run(add))],
    ))
}

pub fn rules(rows: Vec<RuleRow>) -> Menu {
    let choices = rows.into_iter().map(|RuleRow { rule, project }| {
        let (verdict, dry_run, id) = (rule.verdict, rule.dry_run, rule.id);
        let words = RuleAdd {
            verdict,
            tool: rule.tool,
            pattern: rule.pattern,
            project,
            agent: rule.agent,
            dry_run,
        };
        let words = format!("{words}{}", if dry_run { " (dry run)" } else { "" });
        let remove =
            Request::saying(Target::Fleet, RuleRemove { id }, "Removed the rule".to_owned());
        let items = vec![Item::new("y", "Remove", Intent::Run(remove))];
        let ask = confirm("Remove this rule?".to_owned(), &words, items);
        (one_line(&words, 200), Intent::Confirm(Box::new(ask)))
    });
    let mut menu = picker("Permission rules", choices.collect(), 0);
    if menu.items.is_empty() {
        "There are none. Y on a question in the queue makes one, as does `muster rule add`."
            .clone_into(&mut menu.text);
    }
    menu
}
