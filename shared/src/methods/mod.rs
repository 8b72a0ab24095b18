//! The method table. Dispatch, authorisation, hello's fingerprints, `muster api` and the protocol
//! page all come from it.

mod accounts;
mod agents;
mod fleet;
mod messages;
mod notices;
mod panes;
mod programs;
mod work;

pub use accounts::*;
pub use agents::*;
pub use fleet::*;
pub use messages::*;
pub use notices::*;
pub use panes::*;
pub use programs::*;
pub use work::*;

use crate::{
    MessageId, PaneId, Result,
    link::Priority::{Bulk, Frames, Input, State},
    rpc::{
        Access::{self, OwnPane, Owner, Person, PersonOrAgent},
        Effect::{Change, Read, Set, Stream},
        Method, MethodInfo, Nothing,
        Role::{Admin, Operator, Viewer},
        Route::{Coordinator, Machine, Pane, Socket},
    },
    screen::{Frame, HistoryPage, Match},
    state::{AccountRow, Agent, FleetChange, Message, NodeChange, Update},
};

macro_rules! or_nothing {
    () => {
        Nothing
    };
    ($given:ty) => {
        $given
    };
}

macro_rules! methods {
    ($(
        #[doc = $summary:literal]
        $name:literal: $request:ident -> $reply:ty $(, items $item:ty)? $(, inputs $input:ty)?;
            $route:expr, $access:expr, $effect:expr;
    )*) => {
        $(
            impl Method for $request {
                const INFO: &'static MethodInfo =
                    &MethodInfo::of::<Self>($name, $summary, $route, $access, $effect);
                type Reply = $reply;
                type Item = or_nothing!($($item)?);
                type Input = or_nothing!($($input)?);
            }
        )*

        pub static ALL: &[&MethodInfo] = &[$($request::INFO),*];

        pub fn find(name: &str) -> Option<&'static MethodInfo> {
            match name {
                $($name => Some($request::INFO),)*
                _ => None,
            }
        }
    };
}

methods! {
    /// The coordinator's version and addresses, and who the caller is.
    "server.info": ServerInfo -> Server;
        Coordinator, PersonOrAgent(Viewer), Read;
    /// Opens, moves or closes the coordinator's port, and remembers it.
    "server.listen": ServerListen -> ();
        Coordinator, Person(Admin), Set;
    /// A snapshot of the fleet, then its changes.
    "fleet.watch": FleetWatch -> (), items Update<FleetChange>;
        Coordinator, PersonOrAgent(Viewer), Stream(State);
    /// One of the coordinator's settings, as JSON text.
    "config.get": ConfigGet -> String;
        Coordinator, Person(Admin), Read;
    /// Changes one of the coordinator's settings.
    "config.set": ConfigSet -> ();
        Coordinator, Person(Admin), Set;
    /// A single-use token for a node or a person.
    "invite.create": InviteCreate -> String;
        Coordinator, Person(Admin), Change;

    /// Recent notices, and whether people are being told of new ones.
    "notify.list": NotifyList -> Notices;
        Coordinator, Person(Viewer), Read;
    /// Tells nobody for a while.
    "notify.snooze": NotifySnooze -> ();
        Coordinator, Person(Operator), Set;
    /// Sends a notice by every channel, and says how each fared.
    "notify.test": NotifyTest -> Vec<ChannelOutcome>;
        Coordinator, Person(Operator), Change;

    /// Every machine.
    "machine.list": MachineList -> Vec<MachineRow>;
        Coordinator, PersonOrAgent(Viewer), Read;
    /// Installs and joins a node over ssh, reporting each step.
    "machine.add": MachineAdd -> (), items Result<Progress>;
        Coordinator, Person(Admin), Stream(State);
    /// Sends the coordinator's binary to a node, which moves onto it.
    "machine.upgrade": MachineUpgrade -> (), items Result<Progress>;
        Coordinator, Person(Admin), Stream(State);
    /// Forgets a machine and revokes its key.
    "machine.remove": MachineRemove -> ();
        Coordinator, Person(Admin), Change;
    /// Lets the target machine's panes reach other machines.
    "machine.allow": MachineAllow -> MachineRow;
        Coordinator, Person(Admin), Set;
    /// Takes that back.
    "machine.deny": MachineDeny -> MachineRow;
        Coordinator, Person(Admin), Set;

    /// A snapshot of the machine, then its changes.
    "node.watch": NodeWatch -> (), items Update<NodeChange>;
        Machine, Access::Coordinator, Stream(State);
    /// The fleet's settings, which the node keeps for when the coordinator is away.
    "node.configure": NodeConfigure -> ();
        Machine, Access::Coordinator, Set;
    /// Frozen: a new binary in chunks; the one item says whether the node is moving onto it.
    "node.upgrade": NodeUpgrade -> (), items Result<()>, inputs Chunk;
        Machine, Access::Coordinator, Stream(Bulk);
    /// Dials the coordinator now, and answers with the machine's name once the link is up.
    "node.connect": NodeConnect -> String;
        Socket, Owner, Read;
    /// Whether this connection comes from an agent's or a check's pane.
    "node.caller_is_agent": NodeCallerIsAgent -> bool;
        Socket, Owner, Read;

    /// Every pane, or one machine's, or the target pane.
    "pane.list": PaneList -> Vec<PaneRow>;
        Coordinator, PersonOrAgent(Viewer), Read;
    /// Starts a program in a new pane.
    "pane.create": PaneCreate -> PaneId;
        Machine, Person(Operator), Change;
    /// Ends a pane and every process in it.
    "pane.close": PaneClose -> ();
        Pane, PersonOrAgent(Operator), Change;
    /// Names a pane.
    "pane.rename": PaneRename -> ();
        Pane, PersonOrAgent(Operator), Set;
    /// Sets a pane's size.
    "pane.resize": PaneResize -> ();
        Pane, PersonOrAgent(Operator), Set;
    /// The screen as plain text.
    "pane.read": PaneRead -> String;
        Pane, PersonOrAgent(Viewer), Read;
    /// Styled rows from the history.
    "pane.history": PaneHistory -> HistoryPage;
        Pane, PersonOrAgent(Viewer), Read;
    /// Finds text in the history and on the screen.
    "pane.search": PaneSearch -> Vec<Match>;
        Pane, PersonOrAgent(Viewer), Read;
    /// Types text, unguarded.
    "pane.send_text": PaneSendText -> ();
        Pane, Person(Operator), Change;
    /// Presses keys, unguarded.
    "pane.send_keys": PaneSendKeys -> ();
        Pane, Person(Operator), Change;
    /// The screen, then its changes, for as long as the viewer acknowledges them.
    "pane.subscribe": PaneSubscribe -> (), items Frame, inputs Acknowledged;
        Pane, PersonOrAgent(Viewer), Stream(Frames);
    /// A person's typing; the reply is the last number taken from this typist.
    "pane.input": PaneInput -> u64, items InputNotice, inputs Typed;
        Pane, Person(Operator), Stream(Input);
    /// A person has looked, so a done agent turns idle.
    "pane.mark_seen": PaneMarkSeen -> ();
        Pane, Person(Operator), Set;
    /// Turns a pane's silence and activity alerts on or off.
    "pane.monitor": PaneMonitor -> ();
        Pane, PersonOrAgent(Operator), Set;
    /// The pane that this connection comes from.
    "pane.caller": PaneCaller -> PaneId;
        Socket, OwnPane, Read;

    /// Each machine's agents, or the target machine's, looked for afresh.
    "agent.available": AgentAvailable -> Vec<ProgramRow>;
        Coordinator, PersonOrAgent(Viewer), Read;
    /// Looks for the machine's agents again.
    "agent.survey": AgentSurvey -> ();
        Machine, Access::Coordinator, Set;
    /// Runs an agent's install command in a new pane.
    "agent.install": AgentInstall -> PaneId;
        Machine, Person(Operator), Change;
    /// Answers once the install in the target pane has ended, with what it installed.
    "agent.await_install": AgentAwaitInstall -> crate::state::Program;
        Pane, Person(Operator), Set;
    /// Presses the keys that stop a working agent's turn.
    "agent.interrupt": AgentInterrupt -> ();
        Pane, PersonOrAgent(Operator), Change;
    /// Starts an agent in a new pane.
    "agent.start": AgentStart -> PaneId;
        Machine, PersonOrAgent(Operator), Change;
    /// Answers once the target pane's agent is in one of the states.
    "agent.wait": AgentWait -> Agent;
        Coordinator, PersonOrAgent(Viewer), Read;
    /// `inbox.add`, then `inbox.wait`.
    "agent.prompt": AgentPrompt -> u64;
        Pane, PersonOrAgent(Operator), Change;
    /// What the agent said last, if that is how its latest turn ended.
    "agent.last_answer": AgentLastAnswer -> Option<String>;
        Pane, PersonOrAgent(Viewer), Read;
    /// Answers an agent's question.
    "agent.answer": AgentAnswer -> ();
        Pane, Person(Operator), Change;
    /// The program in the calling pane says what it is doing.
    "agent.report": AgentReport -> ();
        Socket, OwnPane, Set;
    /// The evidence for an agent's state, ranked, and why the state follows from it.
    "agent.explain": AgentExplain -> Explanation;
        Pane, PersonOrAgent(Viewer), Read;

    /// Puts a message in an agent's inbox, once for each id.
    "inbox.add": InboxAdd -> MessageId;
        Pane, PersonOrAgent(Operator), Set;
    /// Answers with the turn that a message starts, once the agent has taken it.
    "inbox.wait": InboxWait -> u64;
        Pane, PersonOrAgent(Viewer), Read;
    /// An agent's open and latest messages, oldest first.
    "inbox.list": InboxList -> Vec<Message>;
        Pane, PersonOrAgent(Viewer), Read;
    /// Cancels a queued message, or dismisses an uncertain one.
    "inbox.cancel": InboxCancel -> ();
        Pane, PersonOrAgent(Operator), Set;
    /// Adds a permission rule for the fleet.
    "rule.add": RuleAdd -> RuleRow;
        Coordinator, Person(Admin), Change;
    /// Every permission rule.
    "rule.list": RuleList -> Vec<RuleRow>;
        Coordinator, Person(Viewer), Read;
    /// Removes a permission rule.
    "rule.remove": RuleRemove -> ();
        Coordinator, Person(Admin), Change;
    /// The questions that rules have matched on a machine, newest first.
    "rule.log": RuleLog -> Vec<RuleUse>;
        Machine, Person(Viewer), Read;

    /// Every account, with each machine that it is signed in on or has its token on.
    "account.list": AccountList -> Vec<AccountRow>;
        Coordinator, PersonOrAgent(Viewer), Read;
    /// Adds an account, which gets a home of its own on each machine.
    "account.add": AccountAdd -> ();
        Coordinator, Person(Operator), Change;
    /// Forgets an account and takes its token back. Its homes stay.
    "account.remove": AccountRemove -> Vec<AccountRow>;
        Coordinator, Person(Admin), Change;
    /// Opens the agent's own sign-in for an account, in a new pane.
    "account.login": AccountLogin -> PaneId;
        Machine, Person(Operator), Change;
    /// Sets an account's token, or hands it to more machines, or both.
    "account.give": AccountGive -> Vec<AccountRow>;
        Coordinator, Person(Admin), Set;
    /// Takes an account's token back.
    "account.revoke": AccountRevoke -> Vec<AccountRow>;
        Coordinator, Person(Admin), Set;
    /// The fleet's accounts, with the tokens that this machine is to hold.
    "node.accounts": NodeAccounts -> ();
        Machine, Access::Coordinator, Set;
    /// Looks again at who is signed in to each agent home.
    "node.inspect_accounts": NodeInspectAccounts -> ();
        Machine, Access::Coordinator, Set;
    /// An agent ran its status line, which it tells its cost and limits.
    "agent.status_line": AgentStatusLine -> ();
        Socket, OwnPane, Set;
    /// Each plan window of each account, as last reported on any machine.
    "limit.list": LimitList -> Vec<LimitRow>;
        Coordinator, PersonOrAgent(Viewer), Read;

    /// Every project, with its checkouts.
    "project.list": ProjectList -> Vec<ProjectRow>;
        Coordinator, PersonOrAgent(Viewer), Read;
    /// The repository that a folder is in, if any.
    "project.resolve": ProjectResolve -> Option<Repository>;
        Machine, PersonOrAgent(Operator), Read;
    /// Makes a repository on the target machine a checkout of a project.
    "project.add": ProjectAdd -> ProjectRow;
        Coordinator, Person(Operator), Change;
    /// Changes a project's settings.
    "project.set": ProjectSet -> ();
        Coordinator, Person(Operator), Set;
    /// Forgets a project, or its checkout on the target machine. No file is touched.
    "project.remove": ProjectRemove -> ();
        Coordinator, Person(Operator), Change;
    /// A project's branches on every machine, or on the target machine.
    "branch.list": BranchList -> Vec<BranchRow>;
        Coordinator, PersonOrAgent(Viewer), Read;
    /// Runs a project's check on a branch.
    "check.run": CheckRun -> BranchRow;
        Coordinator, PersonOrAgent(Operator), Change;
    /// Starts the check in a branch's worktree, unless it is running there.
    "check.start": CheckStart -> ();
        Machine, Access::Coordinator, Set;

    /// Gives a prompt to an agent on a new branch, on the target machine or a chosen one.
    "task.create": TaskCreate -> TaskRow;
        Coordinator, PersonOrAgent(Operator), Change;
    /// Every task.
    "task.list": TaskList -> Vec<TaskRow>;
        Coordinator, PersonOrAgent(Viewer), Read;
    /// Cancels a task and closes its agent's pane. Its branch and worktree stay.
    "task.cancel": TaskCancel -> ();
        Coordinator, PersonOrAgent(Operator), Change;
    /// Fetches, branches, makes the worktree and starts the agent, once per task.
    "task.start": TaskStart -> TaskStarted;
        Machine, Access::Coordinator, Set;
    /// What needs a person, most urgent first.
    "queue.list": QueueList -> Vec<QueueEntry>;
        Coordinator, PersonOrAgent(Viewer), Read;
}
