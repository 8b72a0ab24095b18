//! Where each key goes: to a dialog, to an action, or to a pane.

use std::time::{Duration, Instant};

use muster_shared::{
    config::KeyName,
    screen::{Input, Key, KeyCode, Modifiers},
};

use super::App;
use crate::tui::{
    actions::{self, Action, Scope},
    dialogs::{Asking, Dialog},
    layout::Page,
    net::requests::JobId,
    terminal::{Decoded, LARGEST_PASTE},
};

/// For this long after a resize key, another needs no prefix.
const REPEAT: Duration = Duration::from_millis(600);
/// Inputs kept for terminals that are still opening. Further ones are refused.
const TYPE_AHEAD: usize = 1024;
const VIEW_ONLY: &str = "You are a viewer here, so you can look but not type or change anything.";
const OVERFLOW: &str = "Some typing was dropped: too much is waiting for this pane.";

pub struct Keyboard {
    pub prefix: Key,
    /// Otherwise it is in the focused split.
    pub in_tree: bool,
    pub terminal_has_focus: bool,
    pub was_used: bool,
    pub type_ahead: Vec<(JobId, Input)>,
    prefixed: bool,
    repeats_until: Option<Instant>,
}

impl Keyboard {
    pub fn new(prefix: &KeyName) -> Self {
        Self {
            prefix: prefix
                .as_str()
                .parse()
                .unwrap_or(Key::new(KeyCode::Char('b'), Modifiers::CTRL)),
            in_tree: true,
            terminal_has_focus: true,
            was_used: false,
            type_ahead: Vec::new(),
            prefixed: false,
            repeats_until: None,
        }
    }

    pub fn is_prefixed(&self) -> bool {
        self.prefixed
    }
}

impl App {
    /// Whose keys apply now. In a pane only the prefix's do.
    pub(super) fn scope(&self) -> Scope {
        let live = self.typing_into().and_then(|id| self.panes.get(id));
        match self.tabs.page() {
            _ if self.keyboard.prefixed => Scope::Prefix,
            _ if self.keyboard.in_tree => Scope::Tree,
            _ if live.is_some_and(|live| live.in_scroll_mode()) => Scope::Scroll,
            Page::Pane(_) | Page::Starting(_) => Scope::Prefix,
            Page::Queue => Scope::Queue,
            _ => Scope::Tree,
        }
    }

    /// Why an action cannot be done here.
    pub(super) fn refusal(&self, action: Action) -> Option<String> {
        if self.settings.attached && !action.works_attached() {
            return Some(format!(
                "Only this pane is attached; {} d detaches.",
                self.keyboard.prefix
            ));
        }
        (action.changes_the_fleet() && !self.fleet.may_act()).then(|| VIEW_ONLY.to_owned())
    }

    pub fn input(&mut self, decoded: Decoded) {
        if self.due.leave {
            return;
        }
        self.settle();
        match decoded {
            Decoded::PasteTooLarge => {
                let limit = LARGEST_PASTE >> 20;
                self.status.complain(format_args!("Nothing was pasted: the limit is {limit} MB."));
                self.touch();
            }
            Decoded::Input(Input::Focus(has_focus)) => {
                (self.keyboard.terminal_has_focus, self.due.layout) = (has_focus, true);
            }
            Decoded::Input(Input::Mouse(mouse)) => self.mouse(mouse),
            Decoded::Input(input) => {
                self.keyboard.was_used = true;
                self.display.is_stale |= self.status.dismiss();
                self.route(input);
            }
        }
    }

    fn route(&mut self, input: Input) {
        if self.dialog.is_some() {
            return self.dialog_input(&input);
        }
        match input {
            Input::Key(key) => self.key(key),
            Input::Text(mut text) if self.keyboard.prefixed && !text.is_empty() => {
                self.key(KeyCode::Char(text.remove(0)).into());
                self.route(Input::Text(text));
            }
            _ if matches!(self.scope(), Scope::Prefix | Scope::Scroll) => self.type_in(input),
            // Pasted text is never taken for commands.
            _ => {}
        }
    }

    fn key(&mut self, key: Key) {
        let repeats =
            self.keyboard.repeats_until.take().is_some_and(|until| Instant::now() < until);
        let prefixed = std::mem::take(&mut self.keyboard.prefixed);
        let action = if prefixed || repeats { actions::find(Scope::Prefix, key) } else { None };
        self.display.is_stale |= prefixed;
        match (action, self.scope()) {
            (Some(resize @ Action::Resize(..)), _) => {
                self.keyboard.repeats_until = Some(Instant::now() + REPEAT);
                self.perform(resize);
            }
            _ if key == self.keyboard.prefix && prefixed => self.type_in(Input::Key(key)),
            _ if key == self.keyboard.prefix => {
                (self.keyboard.prefixed, self.display.is_stale) = (true, true)
            }
            _ if prefixed => self.perform(action.unwrap_or(Action::ToTree)),
            (_, Scope::Prefix) => self.type_in(Input::Key(key)),
            (_, Scope::Scroll) => {
                self.perform(actions::find(Scope::Scroll, key).unwrap_or(Action::LeaveScrollMode))
            }
            (_, scope) => {
                actions::find(scope, key).into_iter().for_each(|action| self.perform(action))
            }
        }
    }

    /// Types into the pane that has the keyboard, and into its neighbours if the tab says so.
    fn type_in(&mut self, input: Input) {
        if self.keyboard.in_tree {
            return;
        }
        if !self.fleet.may_act() {
            self.status.say(VIEW_ONLY);
            return self.touch();
        }
        self.display.is_stale |= self.live().is_some_and(|live| live.scrollback().is_some());
        let (tab, mut fits) = (self.tabs.current(), true);
        if tab.synchronized {
            let others = tab.root.pages().into_iter().filter(|page| *page != tab.focus());
            others.filter_map(Page::pane).for_each(|id| fits &= self.panes.send(id, input.clone()));
        }
        match tab.focus() {
            Page::Pane(id) => fits &= self.panes.send(id, input),
            Page::Starting(_) if self.keyboard.type_ahead.len() == TYPE_AHEAD => fits = false,
            Page::Starting(job) => self.keyboard.type_ahead.push((*job, input)),
            _ => {}
        }
        if !fits {
            self.status.complain(OVERFLOW);
            self.touch();
        }
    }

    pub(super) fn dialog_input(&mut self, input: &Input) {
        self.touch();
        let Some(dialog) = &mut self.dialog else { return };
        let reaction = dialog.input(input);
        let Dialog::Prompt(asking, editor) = dialog else { return self.react(reaction) };
        let is = |code: KeyCode| *input == Input::Key(code.into());
        let is_cancelled = is(KeyCode::Escape)
            || *input == Input::Key(Key::new(KeyCode::Char('c'), Modifiers::CTRL));
        let (asking, text) = (*asking, if is_cancelled { "" } else { editor.text() }.to_owned());
        let is_over = is_cancelled || is(KeyCode::Enter);
        self.dialog.take_if(|_| is_over);
        match asking {
            Asking::Filter if is(KeyCode::Enter) => {}
            Asking::Filter => self.set_filter(&text),
            Asking::Search { backward } if is_over && !text.is_empty() => {
                self.search(text, backward)
            }
            Asking::Search { .. } => {}
        }
    }
}
