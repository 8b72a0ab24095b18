//! What takes the keyboard for a moment: forms, menus, help and one-line prompts.

mod accounts;
mod editor;
mod form;
pub mod forms;
mod help;
mod menu;
pub mod menus;
pub mod messages;
pub mod notices;

pub use accounts::Accounts;
pub use editor::Editor;
pub use form::Form;
pub use help::Help;
pub use menu::Menu;
use muster_shared::{screen::Input, state::AccountRef};
use ratatui::{layout::Rect, text::Span};

use super::{
    actions::Action,
    chrome::{
        sketch::{Hit, Sketch, indent},
        status::Status,
        theme,
    },
    fleet::Fleet,
    layout::Page,
    net::requests::Request,
};

/// What a dialog asks for when it is done.
pub enum Intent {
    Nothing,
    Do(Action),
    Run(Request),
    Ask(Box<Form>),
    Confirm(Box<Menu>),
    Open(Page),
    /// Opens a form about the account that was selected.
    Account(accounts::Step, Option<AccountRef>),
    Browse(String),
    /// Takes pages off the screen and leaves their programs running.
    Hide(Vec<Page>),
    NameTab(String),
    Decline(String),
}

pub enum Reaction {
    Stay,
    Done(Intent),
    /// A form stays open until its request succeeds, so that a mistake loses nothing.
    Submit(Request),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Asking {
    Filter,
    Search { backward: bool },
}

pub enum Dialog {
    Form(Form),
    Menu(Menu),
    Help(Help),
    Accounts(Accounts),
    /// Typed on the status bar.
    Prompt(Asking, Editor),
}

impl Dialog {
    pub fn input(&mut self, input: &Input) -> Reaction {
        match self {
            Self::Form(form) => form.input(input),
            Self::Menu(menu) => menu.input(input),
            Self::Help(help) => help.input(input),
            Self::Accounts(accounts) => accounts.input(input),
            Self::Prompt(_, editor) => {
                editor.input(input);
                Reaction::Stay
            }
        }
    }

    /// `hit` is `None` for a click outside it.
    pub fn click(&mut self, hit: Option<&Hit>) -> Reaction {
        match (self, hit) {
            (Self::Form(form), Some(Hit::Item(index))) => form.click(*index),
            (Self::Form(form), Some(Hit::Submit)) => form.submit(),
            (Self::Menu(menu), Some(Hit::Item(index))) => menu.choose(*index),
            (Self::Accounts(accounts), Some(Hit::Item(index))) => accounts.select(*index),
            (_, Some(Hit::Cancel)) => Reaction::Done(Intent::Nothing),
            (Self::Form(_), _) | (_, Some(Hit::Dialog)) => Reaction::Stay,
            _ => Reaction::Done(Intent::Nothing),
        }
    }

    pub fn draw(&mut self, sketch: &mut Sketch, status: &Status, fleet: &Fleet) {
        match self {
            Self::Form(form) => form.draw(sketch, status),
            Self::Menu(menu) => menu.draw(sketch),
            Self::Help(help) => help.draw(sketch),
            Self::Accounts(accounts) => accounts.draw(sketch, fleet),
            Self::Prompt(asking, editor) => {
                let screen = sketch.buffer.area;
                let bar = Rect { y: screen.height - 1, height: 1, ..screen };
                sketch.cover(bar);
                sketch.fill(bar, theme::BAR);
                let title = match asking {
                    Asking::Filter => " Filter ",
                    Asking::Search { backward: true } => " Search back ",
                    Asking::Search { backward: false } => " Search forward ",
                };
                let used = sketch.text(bar, Span::styled(title, theme::SELECTED));
                editor.draw(sketch, indent(bar, used.width + 1), true);
            }
        }
    }
}
