//! The forms that change accounts.

use muster_shared::{
    Code, Failure, Result,
    methods::{AccountAdd, AccountGive, AccountRemove, AccountRevoke, AccountToken},
    rpc::Target,
    state::AccountRef,
};

use crate::tui::{
    dialogs::{Dialog, Editor, Form, Intent, form::Field, forms::machine_field, menu::Item, menus},
    fleet::{Fleet, Place},
    net::requests::{self, Request},
};

const EVERY_MACHINE: &str = "every machine";

#[derive(Clone, Copy)]
pub enum Step {
    Add,
    SignIn,
    GiveToken,
    Revoke,
    Remove,
}

/// Offers the accounts of every agent.
pub fn field(fleet: &Fleet, chosen: Option<&str>) -> Field {
    let mut names: Vec<_> = fleet.state.accounts.keys().map(|it| it.name.clone()).collect();
    names.sort();
    names.dedup();
    names.insert(0, AccountRef::DEFAULT.to_owned());
    Field::choice("Account", names, chosen)
}

impl Step {
    pub fn dialog(
        self,
        fleet: &Fleet,
        place: &Place,
        chosen: Option<AccountRef>,
    ) -> Result<Dialog> {
        let added = chosen.clone().filter(|account| fleet.state.accounts.contains_key(account));
        let added =
            added.ok_or(Failure::new(Code::Invalid, "That needs an account that was added"));
        Ok(Dialog::Form(match self {
            Self::Add => add(chosen),
            Self::SignIn => sign_in(fleet, place, chosen),
            Self::GiveToken => give_token(fleet, place, added?),
            Self::Revoke => revoke(fleet, added?),
            Self::Remove => return added.map(remove),
        }))
    }
}

fn agent_field(chosen: Option<&AccountRef>) -> Field {
    Field::choice("Agent", AccountRef::AGENTS.map(Into::into).into(), chosen.map(|it| &*it.agent))
}

fn add(chosen: Option<AccountRef>) -> Form {
    let name = Field::text("Name", Editor::default(), "such as: work").required();
    let form = Form::new(
        "Add an account",
        "add",
        [agent_field(chosen.as_ref()), name],
        |[agent, name]| {
            let account = AccountRef { agent, name };
            let said = format!("Added {account}. Sign in to it, or give it a token.");
            Ok(Intent::Run(Request::saying(Target::Fleet, AccountAdd { account }, said)))
        },
    );
    form.note("It gets a home of its own on every machine, with your settings.")
}

fn sign_in(fleet: &Fleet, place: &Place, chosen: Option<AccountRef>) -> Form {
    let name = field(fleet, chosen.as_ref().map(|account| &*account.name));
    let fields = [machine_field(fleet, place), agent_field(chosen.as_ref()), name];
    let form = Form::new("Sign in", "sign in", fields, |[machine, agent, name]| {
        Ok(Intent::Run(requests::sign_in(Target::Machine(machine), AccountRef { agent, name })))
    });
    form.note("The agent's own sign-in opens in a pane. That machine needs no browser.")
}

fn give_token(fleet: &Fleet, place: &Place, account: AccountRef) -> Form {
    let token = match fleet.state.accounts[&account].token {
        Some(_) => Field::secret("Token", "the one that it has"),
        None => Field::secret("Token", "paste it here").required(),
    };
    let fields = [token, machine_field(fleet, place)];
    let form =
        Form::new(format!("Token for {account}"), "give", fields, move |[token, machine]| {
            let token = Some(token).filter(|token| !token.is_empty()).map(AccountToken);
            let said = format!("{machine} has the token, or gets it when it connects");
            let give = AccountGive { account: account.clone(), token, machines: vec![machine] };
            Ok(Intent::Run(Request::saying(Target::Fleet, give, said)))
        });
    form.note("Anyone who can open a pane on that machine can read it.")
}

fn revoke(fleet: &Fleet, account: AccountRef) -> Form {
    let holders = fleet.state.accounts[&account].token_on.iter().map(|id| fleet.machine_name(id));
    let from =
        Field::choice("From", holders.chain([EVERY_MACHINE]).map(Into::into).collect(), None);
    let form =
        Form::new(format!("Take back the token for {account}"), "revoke", [from], move |[from]| {
            let said = format!("The token is taken back from {from}");
            let machines = Vec::from_iter(Some(from).filter(|from| from != EVERY_MACHINE));
            let revoke = AccountRevoke { account: account.clone(), machines };
            Ok(Intent::Run(Request::saying(Target::Fleet, revoke, said)))
        });
    form.note("Running agents keep it until closed, and an offline machine until it connects.")
}

fn remove(account: AccountRef) -> Dialog {
    let title = format!("Remove {account}?");
    let text = "Muster forgets it and takes its token back. Its homes stay on disk.";
    let remove = Intent::Run(Request::quiet(Target::Fleet, AccountRemove { account }));
    Dialog::Menu(menus::confirm(title, text, vec![Item::new("y", "Remove", remove)]))
}
