//! People, their roles, and the keys of their devices.

mod invites;

use std::collections::HashMap;

pub use invites::{Invites, routes};
use muster_shared::{
    Code, Failure, Result,
    identity::Pin,
    rpc::Role,
    store::{Json, Store},
    text,
};
use parking_lot::Mutex;
use rusqlite::OptionalExtension;

use crate::names;

const SCHEMA: &[&str] = &["
    CREATE TABLE people (name TEXT PRIMARY KEY, role TEXT NOT NULL);
    CREATE TABLE devices (pin TEXT PRIMARY KEY, person TEXT NOT NULL, host TEXT NOT NULL)"];

pub struct People {
    store: Store,
    owner: String,
    roles: Mutex<HashMap<String, Role>>,
}

impl People {
    pub async fn open(store: &Store) -> Result<Self> {
        store.migrate("people", SCHEMA).await?;
        let roles = store.run(|db| {
            let mut select = db.prepare("SELECT name, role FROM people")?;
            select.query_map([], |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?.collect()
        });
        let user = std::env::var("USER").ok().filter(|u| text::check_name("person", u).is_ok());
        let owner = user.unwrap_or_else(|| "owner".to_owned());
        Ok(Self { store: store.clone(), owner, roles: Mutex::new(roles.await?) })
    }

    /// The name of the account that runs the coordinator.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn role(&self, name: &str) -> Option<Role> {
        self.roles.lock().get(name).copied().or((name == self.owner).then_some(Role::Admin))
    }

    pub async fn by_device(&self, pin: Pin) -> Result<Option<(String, Role)>> {
        let select = "SELECT person FROM devices WHERE pin = ?";
        let name = self.store.run(move |db| {
            db.query_row(select, [pin.to_string()], |row| row.get::<_, String>(0)).optional()
        });
        Ok(name.await?.and_then(|name| self.role(&name).map(|role| (name, role))))
    }

    /// An invite under a known name adds a device, and must not change what that person may do.
    fn check_role(&self, name: &str, role: Role) -> Result<()> {
        match self.role(name) {
            Some(held) if held != role => {
                Err(Failure::new(Code::Conflict, format!("{name} already has the {held} role"))
                    .hint(format!("invite with `--role {held}` to add a device, or another name")))
            }
            _ => Ok(()),
        }
    }

    /// Pins a device. Someone invited without a name is a new person, named after their host.
    pub async fn enrol(
        &self,
        pin: Pin,
        name: Option<String>,
        role: Role,
        host: &str,
    ) -> Result<()> {
        let name = match name {
            Some(name) => self.check_role(&name, role).map(|()| name)?,
            None => names::free("person", host, |name| self.role(name).is_some())?,
        };
        let (person, host) = (name.clone(), host.to_owned());
        let record = self.store.run(move |db| {
            let db = db.transaction()?;
            db.execute("REPLACE INTO people VALUES (?, ?)", (&person, Json(role)))?;
            db.execute("REPLACE INTO devices VALUES (?, ?, ?)", (pin.to_string(), &person, host))?;
            db.commit()
        });
        record.await?;
        self.roles.lock().insert(name, role);
        Ok(())
    }
}
