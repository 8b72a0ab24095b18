use muster_shared::{
    Timestamp,
    state::{Account, AccountHome, AccountRef, FleetState, Machine, SignIn, WindowReport},
};

use super::merge::step;

const HOUR: u64 = 3_600_000;

struct Scene {
    state: FleetState,
    now: u64,
}

impl Scene {
    fn new() -> Self {
        let mut state = FleetState::default();
        for name in ["a", "b", "c"] {
            state.machines.insert(name.into(), Machine { name: name.into(), ..Machine::default() });
        }
        state.accounts.insert(AccountRef::new("claude", Some("work")), Account::default());
        Self { state, now: 0 }
    }

    fn home(&mut self, machine: &str, name: &str) -> &mut AccountHome {
        let key = (machine.into(), AccountRef::new("claude", Some(name)));
        self.state.account_homes.entry(key).or_default()
    }

    fn sign_in(&mut self, machine: &str, name: &str, who: &str) {
        let identity = Some(SignIn { key: who.into(), label: who.into() });
        *self.home(machine, name) = AccountHome { identity, ..AccountHome::default() };
    }

    /// The marks that this raises.
    fn report(&mut self, machine: &str, name: &str, at: u64, used: u8, resets: u64) -> Vec<u8> {
        let (at, resets) = (Timestamp(at), Some(Timestamp(resets)));
        let report = WindowReport { at, used_percent: used, resets, ..WindowReport::default() };
        self.home(machine, name).windows.insert("5h".into(), report);
        self.settle()
    }

    fn settle(&mut self) -> Vec<u8> {
        let (ledgers, alerts) = step(&self.state, Timestamp(self.now));
        self.state.limits = ledgers;
        let (again, repeated) = step(&self.state, Timestamp(self.now));
        assert!(again == self.state.limits && repeated.is_empty());
        alerts.iter().map(|alert| alert.window.alerted).collect()
    }

    fn shown(&self) -> Vec<String> {
        let lines = self.state.limits.values().map(|ledger| {
            let window = &ledger.windows["5h"];
            let used = window.report.used(Timestamp(self.now));
            format!("{} {used}% from {}", ledger.account, window.machine)
        });
        lines.collect()
    }
}

#[test]
fn the_newest_report_stands_in_whatever_order_they_arrive() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut reports: Vec<_> =
            (1..=8).map(|at| (["a", "b", "c"][random.usize(..3)], at, random.u8(..=100))).collect();
        let (machine, _, used) = reports[7];
        random.shuffle(&mut reports);
        let mut scene = Scene::new();
        let mut raised = Vec::new();
        for (machine, at, used) in reports {
            raised.extend(scene.report(machine, "work", at, used, HOUR + random.u64(..5000)));
        }
        assert_eq!(scene.shown(), [format!("work {used}% from {machine}")], "seed {seed}");
        assert!(raised.is_sorted_by(|one, next| one < next), "seed {seed}: {raised:?}");
    }
}

#[test]
fn each_mark_is_raised_once_a_period_whichever_machine_passes_it() {
    let mut scene = Scene::new();
    assert!(scene.report("a", "work", 1, 79, HOUR).is_empty());
    assert_eq!(scene.report("b", "work", 2, 80, HOUR + 900), [80]);
    assert!(scene.report("a", "work", 3, 94, HOUR).is_empty());
    assert_eq!(scene.report("a", "work", 4, 95, HOUR), [95]);
    scene.now = 2 * HOUR;
    assert_eq!(scene.shown(), ["work 0% from a"]);
    assert!(scene.report("c", "work", 5, 99, HOUR).is_empty(), "late news of the old period");
    assert_eq!(scene.report("b", "work", 2 * HOUR, 97, 7 * HOUR), [95]);
}

#[test]
fn defaults_share_a_ledger_only_when_they_are_known_to_be_one_account() {
    let mut scene = Scene::new();
    scene.report("a", "default", 1, 10, HOUR);
    scene.report("b", "default", 2, 20, HOUR);
    assert_eq!(scene.shown(), ["default on a 10% from a", "default on b 20% from b"]);

    scene.sign_in("a", "default", "ann");
    scene.sign_in("b", "default", "ann");
    assert_eq!(scene.report("a", "default", 3, 81, HOUR), [80]);
    scene.report("b", "default", 4, 82, HOUR);
    assert_eq!(scene.shown(), ["ann 82% from b"]);

    scene.sign_in("c", "work", "ann");
    assert!(scene.settle().is_empty());
    assert_eq!(scene.shown(), ["work 82% from b"]);
}

#[test]
fn a_ledger_outlives_its_source_but_not_its_account() {
    let mut scene = Scene::new();
    scene.report("a", "work", 1, 50, HOUR);
    scene.state.account_homes.clear();
    scene.settle();
    assert_eq!(scene.shown(), ["work 50% from a"]);
    scene.state.accounts.clear();
    scene.settle();
    assert!(scene.shown().is_empty());
}
