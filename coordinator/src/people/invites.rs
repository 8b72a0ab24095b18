//! Single-use, expiring invites. Only the hash of a secret is kept.

use muster_shared::{
    Code, Failure, Result, Timestamp, daemon,
    identity::{Pin, Secret, SshDoor, Token},
    methods::{InviteCreate, Invitee},
    rpc::{Party, Router},
    store::{Json, Store},
    text,
};
use rusqlite::OptionalExtension;
use tokio::sync::{Mutex, MutexGuard};

use crate::{Coordinator, call::Call};

const SCHEMA: &[&str] = &["
    CREATE TABLE invites (
        hash TEXT PRIMARY KEY, invitee TEXT NOT NULL, expires INTEGER NOT NULL, used_by TEXT)"];
const DAY_SECS: u64 = 24 * 3600;
const DEFAULT_LIFETIME_SECS: u64 = 3600;
const LONGEST_LIFETIME_SECS: u64 = 365 * DAY_SECS;
/// An old invite is kept this long, so that its holder hears "expired" and not "unknown".
const REMEMBERED_MS: u64 = 30 * DAY_SECS * 1000;

pub fn routes(router: &mut Router<Call>) {
    router.call(create);
}

pub struct Invites {
    store: Store,
    /// Held from checking an invite until it is spent, so that two keys cannot share one.
    redeeming: Mutex<()>,
}

/// A valid invite. Dropping it leaves it unspent.
pub struct Claimed<'a> {
    pub invitee: Invitee,
    hash: String,
    pin: Pin,
    store: &'a Store,
    _turn: MutexGuard<'a, ()>,
}

impl Invites {
    pub async fn open(store: &Store) -> Result<Self> {
        store.migrate("invites", SCHEMA).await?;
        Ok(Self { store: store.clone(), redeeming: Mutex::default() })
    }

    async fn issue(&self, invitee: Invitee, lifetime_secs: u64) -> Result<Secret> {
        let (secret, now) = (Secret::generate()?, Timestamp::now().0);
        let record = self.store.run(move |db| {
            db.execute(
                "DELETE FROM invites WHERE expires < ?",
                [now.saturating_sub(REMEMBERED_MS)],
            )?;
            let row = (secret.hash(), Json(invitee), now + lifetime_secs * 1000);
            db.execute("INSERT INTO invites (hash, invitee, expires) VALUES (?, ?, ?)", row)
        });
        record.await.map(|_| secret)
    }

    /// `None` if this same key has spent it already: a repeat, which grants nothing more.
    pub async fn claim(
        &self,
        secret: Secret,
        party: Party,
        pin: Pin,
    ) -> Result<Option<Claimed<'_>>> {
        let turn = self.redeeming.lock().await;
        let select = "SELECT invitee, expires, used_by FROM invites WHERE hash = ?";
        let found = self.store.run(move |db| {
            db.query_row(select, [secret.hash()], |row| {
                let (invitee, used_by): (Json<Invitee>, Option<String>) =
                    (row.get(0)?, row.get(2)?);
                Ok((invitee.0, Timestamp(row.get(1)?), used_by))
            })
            .optional()
        });
        let kind = if party == Party::Node { "node" } else { "user" };
        let refuse = |message: String| {
            Err(Failure::new(Code::BadToken, message)
                .hint(format!("get a new one with `muster invite {kind}`")))
        };
        match found.await? {
            None => refuse("this token is unknown here: another coordinator made it".to_owned()),
            Some((invitee, ..)) if party_of(&invitee) != party => {
                refuse(format!("this token was not made for a {kind}"))
            }
            Some((.., Some(key))) if key == pin.to_string() => Ok(None),
            Some((.., Some(_))) => refuse("this token has already been used".to_owned()),
            Some((_, expires, _)) if expires <= Timestamp::now() => {
                refuse(format!("this token expired at {expires}"))
            }
            Some((invitee, ..)) => {
                let (hash, store) = (secret.hash(), &self.store);
                Ok(Some(Claimed { invitee, hash, pin, store, _turn: turn }))
            }
        }
    }
}

impl Claimed<'_> {
    pub async fn spend(self) -> Result<()> {
        let row = (self.pin.to_string(), self.hash);
        let spend = "UPDATE invites SET used_by = ? WHERE hash = ?";
        self.store.run(|db| db.execute(spend, row)).await.map(drop)
    }
}

fn party_of(invitee: &Invitee) -> Party {
    match invitee {
        Invitee::Node => Party::Node,
        Invitee::User { .. } => Party::Client,
    }
}

async fn create(
    call: Call,
    InviteCreate { invitee, lifetime_secs }: InviteCreate,
) -> Result<String> {
    let Coordinator { home, identity, port, people, invites, .. } = &*call.coordinator;
    let lifetime = lifetime_secs.unwrap_or(DEFAULT_LIFETIME_SECS);
    if lifetime > LONGEST_LIFETIME_SECS {
        return Err(Failure::new(Code::Invalid, "an invite lasts a year at most")
            .hint("choose a shorter lifetime"));
    }
    let addresses = port.addresses().await;
    let door = match &invitee {
        Invitee::Node if addresses.is_empty() => {
            return Err(Failure::new(
                Code::Invalid,
                "the coordinator has no port for a node to dial",
            )
            .hint("open one with `muster up --listen 0.0.0.0:7070`, or use `muster machine add`"));
        }
        Invitee::Node => None,
        Invitee::User { name, role } => {
            if let Some(name) = name {
                text::check_name("person", name)?;
                people.check_role(name, *role)?;
            }
            Some(SshDoor {
                program: daemon::program()?.to_string_lossy().into_owned(),
                socket: home.coordinator_tunnel_socket().to_string_lossy().into_owned(),
            })
        }
    };
    let party = party_of(&invitee);
    let secret = invites.issue(invitee, lifetime).await?;
    Ok(Token { party, addresses, pin: identity.pin(), secret, door }.to_string())
}
