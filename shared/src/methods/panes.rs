//! Messages about panes. The pane itself is the call's target.

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

use crate::{
    PaneId,
    screen::{Input, Key, RowNumber, Size},
    state::Pane,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct PaneList {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct PaneRow {
    pub id: PaneId,
    /// The machine's name.
    pub machine: String,
    /// The project's name.
    pub project: Option<String>,
    pub pane: Pane,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct PaneCreate {
    /// The user's shell, when empty.
    pub command: Vec<String>,
    /// The home folder, unless given. May start with `~`.
    pub cwd: Option<String>,
    pub name: Option<String>,
    pub size: Option<Size>,
    /// Keep the pane after its program exits.
    pub keep: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct PaneClose {}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct PaneRename {
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct PaneResize {
    pub size: Size,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct PaneRead {
    /// Put the history before the screen.
    pub history: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct PaneHistory {
    pub from: RowNumber,
    pub count: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct PaneSearch {
    /// In lower case it matches either case.
    pub query: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct PaneSendText {
    pub text: String,
    pub enter: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct PaneSendKeys {
    pub keys: Vec<Key>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct PaneSubscribe {
    /// The viewer's [`PaneInput::typist`], so that frames say how far its typing has been echoed,
    /// and carry the clipboard while it is the one typing.
    pub typist: Option<u64>,
}

/// How many more frames the viewer has applied. The node sends no frame while
/// [`Self::WINDOW`] are unacknowledged, and then sends only the present.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct Acknowledged(pub u8);

impl Acknowledged {
    pub const WINDOW: u8 = 8;
    /// A viewer may wait until it has applied this many.
    pub const EVERY: u8 = 2;
}

#[derive(Clone, Debug, Serialize, Deserialize, Schema)]
#[serde(deny_unknown_fields)]
pub struct PaneInput {
    /// Chosen at random by a client, and kept across its reconnects.
    pub typist: u64,
    /// The typist's own monotonic clock, in milliseconds.
    pub clock: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
pub struct Typed {
    /// Counts from 1 for each typist and pane. A number already taken is skipped, so after a
    /// reconnect a typist sends again what came after the reply's number.
    pub number: u64,
    /// When it was typed, by the typist's clock.
    pub clock: u64,
    pub event: TypedEvent,
}

impl Typed {
    /// Input older than this is dropped: the screen that it was meant for is gone.
    pub const STALE_MS: u64 = 5_000;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum TypedEvent {
    Input(Input),
    /// The room that this typist has. The pane takes it at once if nobody else typed last, and
    /// otherwise when this typist next types.
    Room(Size),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Schema)]
#[serde(rename_all = "snake_case")]
pub enum InputNotice {
    /// An input arrived too late and was dropped.
    Stale,
    /// The program is not reading and its backlog is full, so an input was dropped.
    Full,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct PaneMarkSeen {}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct PaneMonitor {
    pub silence: Option<bool>,
    pub activity: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Schema)]
#[serde(default, deny_unknown_fields)]
pub struct PaneCaller {}
