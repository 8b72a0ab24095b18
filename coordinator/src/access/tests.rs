use muster_shared::{
    methods,
    rpc::Route,
    state::{BranchRef, FleetState, Machine, PaneKind, PlacedPane},
};

use super::{family::Lines, *};

const YES: Option<Code> = None;
const NO: Option<Code> = Some(Code::Forbidden);
const OUT: Option<Code> = Some(Code::OutOfScope);

/// `far` may reach `third`, and `third` may reach `fourth`.
struct World {
    state: FleetState,
    lines: Lines,
}

impl World {
    fn new() -> Self {
        use PaneKind::{Agent as Launched, Check, Terminal};
        let mut world = Self { state: FleetState::default(), lines: Lines::default() };
        for (id, other) in [("far", "third"), ("third", "fourth")] {
            let machine = Machine { reach: vec![other.into()], ..Machine::default() };
            world.state.machines.insert(id.into(), machine);
        }
        for machine in ["own", "far", "third", "fourth"] {
            world.add(&format!("shell on {machine}"), Terminal, machine, "api", None);
            world.add(&format!("agent on {machine}"), Launched, machine, "api", None);
            world.add(&format!("web on {machine}"), Launched, machine, "web", None);
        }
        world.add("check on far", Check, "far", "api", None);
        world.add("by hand", Terminal, "own", "api", None).has_guest = true;
        world.add("viewer's shell", Terminal, "far", "api", None).owner = Some("viewer".into());
        world.add("nobody's shell", Terminal, "far", "api", None).owner = None;
        world.add("helper in web", Launched, "far", "web", Some("agent on far"));
        world.add("helper on third", Launched, "third", "api", Some("agent on far"));
        world.add("closed", Launched, "far", "api", Some("agent on far"));
        world.add("grandchild", Launched, "third", "web", Some("closed"));
        world.state.panes.remove(&"closed".into());
        world
    }

    fn add(
        &mut self,
        id: &str,
        kind: PaneKind,
        machine: &str,
        project: &str,
        creator: Option<&str>,
    ) -> &mut Pane {
        if let Some(creator) = creator {
            self.lines.note(&creator.into(), &self.principal(creator).agent().unwrap().line);
        }
        let branch = Some(BranchRef { project: project.into(), name: "main".into() });
        let (owner, created_by) = (Some("admin".to_owned()), creator.map(PaneId::from));
        let pane = Pane { kind, branch, owner, created_by, ..Pane::default() };
        let placed = PlacedPane { machine: machine.into(), pane };
        &mut self.state.panes.entry(id.into()).or_insert(placed).pane
    }

    fn principal(&self, who: &str) -> Principal {
        let (own, role_of) = (MachineId::from("own"), |name: &str| name.parse().ok());
        let pane = Principal::of_pane(&who.into(), &self.state, Some(&own), &self.lines, role_of);
        pane.unwrap_or_else(|| match who {
            "node" => Principal::node(),
            role => Principal::joined("ana".into(), role.parse().unwrap(), "laptop".into()),
        })
    }

    /// `at` is a pane, a machine, or empty.
    fn ask(&self, who: &str, method: &str, at: &str) -> Option<Code> {
        let pane = self.state.panes.get_key_value(&at.into());
        let machine = pane.map_or(at.into(), |(_, placed)| placed.machine.clone());
        let place = (!at.is_empty()).then(|| Place {
            machine: &machine,
            is_own_node: machine.as_str() == "own",
            pane: pane.map(|(id, placed)| (id, &placed.pane)),
        });
        let method = methods::find(method).unwrap();
        authorise(&self.principal(who), method, place).err().map(|failure| failure.code)
    }
}

#[test]
fn who_may_do_what_and_where() {
    let cases = [
        ("viewer", "pane.list", "", YES),
        ("viewer", "pane.read", "shell on own", YES),
        ("viewer", "pane.input", "shell on far", NO),
        ("operator", "pane.input", "shell on far", YES),
        ("operator", "pane.input", "shell on own", NO),
        ("operator", "pane.create", "own", NO),
        ("operator", "agent.answer", "agent on own", NO),
        ("operator", "project.set", "own", NO),
        ("operator", "pane.close", "shell on own", YES),
        ("operator", "invite.create", "", NO),
        ("operator", "machine.allow", "", NO),
        ("admin", "pane.create", "own", YES),
        ("admin", "machine.add", "", YES),
        ("admin", "task.start", "far", NO),
        ("admin", "agent.report", "", NO),
        ("node", "pane.list", "", NO),
        ("shell on own", "invite.create", "", YES),
        ("shell on own", "pane.create", "far", YES),
        ("shell on far", "invite.create", "", NO),
        ("shell on far", "pane.send_text", "web on far", YES),
        ("shell on far", "pane.send_text", "web on third", YES),
        ("shell on far", "pane.read", "shell on own", NO),
        ("shell on far", "pane.create", "fourth", NO),
        ("shell on third", "pane.create", "far", NO),
        ("viewer's shell", "pane.create", "far", NO),
        ("nobody's shell", "pane.create", "far", NO),
        ("agent on own", "agent.start", "far", YES),
        ("agent on own", "pane.read", "agent on far", OUT),
        ("agent on far", "agent.start", "third", YES),
        ("agent on far", "agent.start", "fourth", NO),
        ("agent on far", "agent.start", "own", NO),
        ("agent on far", "pane.close", "grandchild", YES),
        ("agent on third", "agent.start", "fourth", YES),
        ("helper on third", "agent.start", "fourth", NO),
        ("helper on third", "agent.start", "far", NO),
        ("helper on third", "agent.start", "third", YES),
        ("helper on third", "pane.read", "agent on third", OUT),
        ("helper on third", "pane.rename", "helper on third", YES),
        ("helper in web", "pane.read", "web on far", YES),
        ("helper in web", "pane.close", "web on far", OUT),
        ("helper in web", "pane.close", "agent on far", OUT),
        ("grandchild", "agent.start", "fourth", NO),
        ("by hand", "pane.close", "web on own", OUT),
        ("by hand", "agent.prompt", "agent on own", YES),
    ];
    let world = World::new();
    for (who, method, at, expected) in cases {
        assert_eq!(world.ask(who, method, at), expected, "{who}: {method} at {at}");
    }
}

/// How each method that an agent may call is scoped.
#[derive(Clone, Copy)]
enum Use {
    /// Answered by the coordinator, which narrows the answer or checks the work that it names.
    Fleet,
    ReadsPane,
    ChangesPane,
    /// On any machine within reach.
    Anywhere,
    AtHome,
}

const FOR_AGENTS: &[(&str, Use)] = &[
    ("account.list", Use::Fleet),
    ("agent.available", Use::Fleet),
    ("agent.explain", Use::ReadsPane),
    ("agent.interrupt", Use::ChangesPane),
    ("agent.last_answer", Use::ReadsPane),
    ("agent.prompt", Use::ChangesPane),
    ("agent.start", Use::Anywhere),
    ("agent.wait", Use::ReadsPane),
    ("branch.list", Use::Fleet),
    ("check.run", Use::Fleet),
    ("fleet.watch", Use::Fleet),
    ("inbox.add", Use::ChangesPane),
    ("inbox.cancel", Use::ChangesPane),
    ("inbox.list", Use::ReadsPane),
    ("inbox.wait", Use::ReadsPane),
    ("limit.list", Use::Fleet),
    ("machine.list", Use::Fleet),
    ("pane.close", Use::ChangesPane),
    ("pane.history", Use::ReadsPane),
    ("pane.list", Use::Fleet),
    ("pane.monitor", Use::ChangesPane),
    ("pane.read", Use::ReadsPane),
    ("pane.rename", Use::ChangesPane),
    ("pane.resize", Use::ChangesPane),
    ("pane.search", Use::ReadsPane),
    ("pane.subscribe", Use::ReadsPane),
    ("project.list", Use::Fleet),
    ("project.resolve", Use::AtHome),
    ("queue.list", Use::Fleet),
    ("server.info", Use::Fleet),
    ("task.cancel", Use::Fleet),
    ("task.create", Use::Fleet),
    ("task.list", Use::Fleet),
];

#[test]
fn an_agent_may_call_only_the_listed_methods_and_each_only_within_its_scope() {
    let world = World::new();
    for method in methods::ALL {
        let name = method.name;
        let Some((_, usage)) = FOR_AGENTS.iter().find(|(listed, _)| *listed == name) else {
            for who in ["agent on own", "agent on far", "check on far", "by hand", "grandchild"] {
                let refusal = world.ask(who, name, "");
                assert_eq!(refusal, NO, "{who} may call {name}: list it, or make it a person's");
            }
            continue;
        };
        let panes = ["shell on far", "helper in web", "grandchild", "web on far", "agent on third"];
        let machines = ["far", "third", "fourth", "own"];
        let (places, expected): (&[_], &[_]) = match usage {
            Use::Fleet => (&[""], &[YES]),
            Use::ReadsPane => (&panes, &[YES, YES, YES, YES, OUT]),
            Use::ChangesPane => (&panes, &[YES, YES, YES, OUT, OUT]),
            Use::Anywhere => (&machines, &[YES, YES, NO, NO]),
            Use::AtHome => (&machines, &[YES, OUT, NO, NO]),
        };
        let found: Vec<_> = places.iter().map(|at| world.ask("agent on far", name, at)).collect();
        assert_eq!(found, expected, "{name} at {places:?}");
        assert_eq!(world.ask("agent on far", name, "agent on fourth"), NO, "{name}");
        assert!(!matches!(usage, Use::Fleet) || method.route == Route::Coordinator, "{name}");
    }
}

#[test]
fn away_from_home_a_list_shows_an_agent_only_what_it_started() {
    let world = World::new();
    let scope = Scope::new(&world.principal("agent on far"), None);
    let away = world.state.panes.iter().filter(|(_, placed)| placed.machine.as_str() != "far");
    let shown = away.filter(|(id, placed)| scope.covers_pane(id, placed));
    assert_eq!(
        shown.map(|(id, _)| id.as_str()).collect::<Vec<_>>(),
        ["grandchild", "helper on third"]
    );
}
