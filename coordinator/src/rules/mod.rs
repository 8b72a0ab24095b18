//! The fleet's permission rules. They are kept here, out of any file that an agent is likely to
//! edit, and each node holds a copy.

use muster_shared::{
    Code, Failure, Result, RuleId, Timestamp,
    methods::{RuleAdd, RuleList, RuleRemove, RuleRow},
    rpc::Router,
    rules::Rule,
    store::{Json, Store},
    text,
};
use parking_lot::Mutex;

use crate::{call::Call, settings};

const SCHEMA: &[&str] = &["CREATE TABLE rules (id TEXT PRIMARY KEY, record TEXT NOT NULL)"];
const MOST_RULES: usize = 500;

pub fn routes(router: &mut Router<Call>) {
    router.call(add);
    router.call(list);
    router.call(remove);
}

pub struct Rules {
    store: Store,
    /// Oldest first.
    all: Mutex<Vec<Rule>>,
    editing: tokio::sync::Mutex<()>,
}

impl Rules {
    pub async fn open(store: &Store) -> Result<Self> {
        store.migrate("rules", SCHEMA).await?;
        let saved = store.run(|db| {
            let mut select = db.prepare("SELECT record FROM rules ORDER BY rowid")?;
            select.query_map([], |row| Ok(row.get::<_, Json<Rule>>(0)?.0))?.collect()
        });
        Ok(Self {
            store: store.clone(),
            all: Mutex::new(saved.await?),
            editing: Default::default(),
        })
    }

    pub fn all(&self) -> Vec<Rule> {
        self.all.lock().clone()
    }
}

async fn add(call: Call, request: RuleAdd) -> Result<RuleRow> {
    request.check()?;
    let RuleAdd { verdict, tool, pattern, project, agent, dry_run } = request;
    let project = project.map(|name| call.project(&name)).transpose()?.map(|(id, _)| id);
    let (id, added) = (RuleId::random(), Timestamp::now());
    let added_by = call.principal.header(call.method, call.target.clone()).person;
    let rule = Rule { id, verdict, tool, pattern, project, agent, dry_run, added_by, added };

    let rules = &call.coordinator.rules;
    let turn = rules.editing.lock().await;
    let existing = rules.all();
    let meaning = |rule: &Rule| Rule {
        id: RuleId::default(),
        added_by: None,
        added: Timestamp(0),
        ..rule.clone()
    };
    if let Some(same) = existing.iter().find(|other| meaning(other) == meaning(&rule)) {
        return Ok(row(&call, same.clone()));
    } else if existing.len() >= MOST_RULES {
        return Err(Failure::new(Code::TooLarge, format!("there are {MOST_RULES} rules already"))
            .hint("remove some with `muster rule remove`"));
    }
    let record = (rule.id.to_string(), Json(rule.clone()));
    rules.store.run(|db| db.execute("INSERT INTO rules VALUES (?, ?)", record)).await?;
    rules.all.lock().push(rule.clone());
    drop(turn);
    hand_to_nodes(&call).await;
    Ok(row(&call, rule))
}

async fn list(call: Call, _: RuleList) -> Result<Vec<RuleRow>> {
    Ok(call.coordinator.rules.all().into_iter().map(|rule| row(&call, rule)).collect())
}

async fn remove(call: Call, RuleRemove { id }: RuleRemove) -> Result<()> {
    let (rules, key) = (&call.coordinator.rules, [id.to_string()]);
    if rules.store.run(|db| db.execute("DELETE FROM rules WHERE id = ?", key)).await? == 0 {
        let message = format!("there is no rule \"{}\"", text::one_line(id.as_str(), 40));
        return Err(Failure::new(Code::NotFound, message).hint("see `muster rule list`"));
    }
    rules.all.lock().retain(|rule| rule.id != id);
    hand_to_nodes(&call).await;
    Ok(())
}

async fn hand_to_nodes(call: &Call) {
    let links = call.coordinator.machines.links();
    let machines: Vec<_> = links.iter().map(|link| link.machine().clone()).collect();
    settings::configure_each(&call.coordinator, machines).await;
}

fn row(call: &Call, rule: Rule) -> RuleRow {
    let project = rule.project.as_ref().map(|id| {
        call.project(id.as_str()).map_or_else(|_| id.to_string(), |(_, project)| project.name)
    });
    RuleRow { rule, project }
}
