//! Projects, their branch rows, and `task new`, with an agent that is a shell script.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use muster_rig::{Home, Repo, kill, needs, wait_for_value, wait_until};
use serde_json::{Value, json};

/// Keeps its prompt, and takes a turn for each line typed at it. A line, or a prompt that starts
/// with `do `, is a shell command.
const AGENT: &str = r#"
printf %s "$1" >"$HOME/prompt.$MUSTER_PANE"
turn() { muster agent report working; eval "$1"; muster agent report done; }
case $1 in "do "*) turn "${1#do }" ;; *) turn : ;; esac
while read -r line; do turn "$line"; done
"#;

/// A running install with the project `api` and the agent `mine`.
pub struct Desk {
    pub home: Home,
    pub repo: Repo,
}

impl Desk {
    pub fn new() -> Self {
        let home = crate::home("desk");
        let repo = Repo::with_origin(home.host(), "api");
        let script = home.host().write("agent.sh", AGENT);
        let config = format!(
            "[agents.mine]\ncommand = [\"sh\", {script:?}, \"{{prompt}}\"]\n\
             [agents.absent]\ncommand = [\"no-such-program\"]\n[tasks]\nagent = \"mine\"\n"
        );
        home.host().write(home.dir().join("config.toml"), config);
        home.ok(&["up"]);
        home.ok(&["project", "add", repo.path_str()]);
        Self { home, repo }
    }

    #[track_caller]
    pub fn task(&self, prompt: &str, options: &[&str]) -> Value {
        self.home.json(&[&["task", "new", prompt, "--project", "api"], options].concat())
    }

    #[track_caller]
    fn refused(&self, options: &[&str]) -> Value {
        self.home.error(&[&["task", "new", "Fix it", "--project", "api"], options].concat())
    }

    pub fn worktree(&self, task: &Value) -> Repo {
        Repo::at(self.home.host(), text(task, "worktree"))
    }

    /// Null if the branch has no row.
    #[track_caller]
    pub fn branch(&self, name: &str) -> Value {
        row_of(&self.home.json(&["branch", "list", "api"]), name)
    }

    /// Waits until the branch's row has all of these fields.
    #[track_caller]
    pub fn wait_for(&self, name: &str, fields: Value) -> Value {
        let has_fields = |rows: &Value| {
            let row = row_of(rows, name);
            row.is_object() && fields.as_object().unwrap().iter().all(|(key, is)| row[key] == *is)
        };
        let what = format!("{name} to have {fields}");
        row_of(&self.home.wait_for_json(&what, &["branch", "list", "api"], has_fields), name)
    }

    pub fn wait_for_file(&self, name: &str) {
        wait_until(name, || self.home.host().path(name).exists());
    }

    /// `kill -9` of the node, which its keeper then starts again.
    pub fn crash_node(&self) {
        let before = self.home.pid("node");
        kill(before);
        self.home.wait_for_json("another node", &["status"], |status| {
            status["node"]["pid"].as_u64().is_some_and(|pid| pid != u64::from(before))
        });
        self.home.ok(&["up"]);
    }

    fn hook(&self, name: &str, body: &str) {
        let path = self.repo.path().join(".git/hooks").join(name);
        self.home.host().write(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(self.repo.git(&["branch", "--format=%(refname:short)"]), "main");
        assert_eq!(self.repo.git(&["worktree", "list"]).lines().count(), 1);
        assert!(!self.home.host().path("api.worktrees").exists());
        assert_eq!(self.home.json(&["pane", "list"]), json!([]));
    }
}

fn row_of(rows: &Value, branch: &str) -> Value {
    let rows = rows.as_array().unwrap();
    rows.iter().find(|row| row["branch"] == branch).cloned().unwrap_or_default()
}

#[track_caller]
pub fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_else(|| panic!("no {field} in {value}"))
}

#[test]
fn a_task_branches_from_the_fetched_base_and_its_prompt_stays_text() {
    needs!();
    let desk = Desk::new();
    let colleague = desk.repo.clone_to(desk.home.host(), "colleague");
    let newest = colleague.commit("news", "1");
    colleague.git(&["push", "--quiet"]);

    let prompt = "--fix \"it's\"\n$(touch ~/injected) `now`";
    let task = desk.task(prompt, &[]);
    let branch = "api/fix-its-touch-injected-now";
    assert_eq!((text(&task, "branch"), &task["detail"]), (branch, &Value::Null));
    let folder = desk.home.host().path("api.worktrees/api-fix-its-touch-injected-now");
    assert_eq!(Path::new(text(&task, "worktree")), folder);
    let row = desk.branch(branch);
    assert_eq!((text(&row, "head"), &row["ahead"]), (&*newest, &json!(0)), "{row}");
    assert_eq!(desk.repo.git(&["branch", "--list", branch, "--format=%(upstream)"]), "");

    let kept = desk.home.host().path(format!("prompt.{}", text(&task, "pane")));
    wait_for_value(
        "the prompt",
        || fs::read_to_string(&kept).ok(),
        |got| got.as_deref() == Some(prompt),
    );
    assert!(!desk.home.host().path("injected").exists());
}

#[test]
fn tasks_started_together_or_after_a_deletion_never_share_a_name() {
    needs!();
    let desk = Desk::new();
    let mut names = std::thread::scope(|scope| {
        let starts =
            [(); 3].map(|()| scope.spawn(|| text(&desk.task("Fix", &[]), "branch").to_owned()));
        starts.map(|start| start.join().unwrap())
    });
    names.sort();
    assert_eq!(names, ["api/fix", "api/fix-2", "api/fix-3"]);
    desk.repo.git(&["worktree", "remove", "api-fix"]);
    desk.repo.git(&["branch", "--delete", "api/fix"]);
    assert_eq!(desk.task("Fix", &[])["branch"], "api/fix-4");
}

#[test]
fn a_named_branch_is_used_as_it_is_unless_it_is_checked_out() {
    needs!();
    let desk = Desk::new();
    let old = desk.repo.git(&["rev-parse", "HEAD"]);
    desk.repo.git(&["branch", "old/work"]);
    desk.repo.commit("later", "1");
    let task = desk.task("Go on", &["--branch", "old/work"]);
    assert_eq!(desk.worktree(&task).git(&["rev-parse", "HEAD"]), old);
    for taken in ["old/work", "main"] {
        assert_eq!(desk.refused(&["--branch", taken])["code"], "conflict");
    }

    fs::remove_dir_all(text(&task, "worktree")).unwrap();
    desk.wait_for("old/work", json!({"worktree": null}));
    assert_eq!(desk.task("Again", &["--branch", "old/work"])["worktree"], task["worktree"]);
}

#[test]
fn a_refused_or_failed_task_leaves_nothing_behind() {
    needs!();
    let desk = Desk::new();
    for agent in ["absent", "unheard-of"] {
        assert_eq!(desk.refused(&["--agent", agent])["code"], "not_found");
    }
    for branch in ["--branch=-f", "--branch=a..b", "--branch=HEAD"] {
        assert_eq!(desk.refused(&[branch])["code"], "invalid");
    }
    desk.home.ok(&["project", "set", "api", "--base", "nowhere"]);
    assert!(text(&desk.refused(&[]), "message").contains("nowhere does not exist"));
    desk.home.ok(&["project", "set", "api", "--base", ""]);
    desk.assert_untouched();

    desk.hook("post-checkout", "echo the hook says no >&2; exit 1");
    assert!(text(&desk.refused(&[]), "message").contains("the hook says no"));
    desk.assert_untouched();

    // The agent is there when the task is accepted, and gone when it is launched.
    desk.home.host().add_script("no-such-program", "true");
    desk.hook("post-checkout", r#"rm "$(command -v no-such-program)"; touch ~/reached"#);
    assert_eq!(desk.refused(&["--agent", "absent"])["code"], "not_found");
    assert!(desk.home.host().path("reached").exists());
    desk.assert_untouched();
}

#[test]
fn a_failed_fetch_is_only_a_warning() {
    needs!();
    let desk = Desk::new();
    fs::remove_dir_all(desk.repo.origin().path()).unwrap();
    let task = desk.task("Fix", &[]);
    assert!(text(&task, "detail").contains("git fetch failed"), "{task}");
    assert!(desk.worktree(&task).path().join("README.md").exists());
    let tasks = desk.home.wait_for_json("review", &["task", "list"], |t| t[0]["state"] == "review");
    assert_eq!(tasks[0]["detail"], task["detail"]);
}

#[test]
fn a_node_killed_while_making_the_worktree_starts_the_task_once() {
    needs!();
    assert_starts_once_despite(Desk::crash_node);
}

#[test]
fn a_start_that_a_new_coordinator_repeats_happens_once() {
    needs!();
    assert_starts_once_despite(|desk| {
        kill(desk.home.pid("coordinator"));
        desk.home.ok(&["up"]);
    });
}

fn assert_starts_once_despite(crash: fn(&Desk)) {
    let desk = Desk::new();
    desk.hook("post-checkout", "touch ~/reached; until [ -e ~/go ]; do sleep 0.05; done");
    let _asking = desk.home.spawn(&["task", "new", "Fix", "--project", "api"]);
    desk.wait_for_file("reached");
    crash(&desk);
    desk.home.host().write("go", "");
    let tasks = desk.home.wait_for_json("a start", &["task", "list"], |t| t[0]["pane"].is_string());
    assert_eq!(tasks[0]["branch"], "api/fix");
    assert_eq!(desk.repo.git(&["worktree", "list"]).lines().count(), 2);
    assert_eq!(desk.worktree(&tasks[0]).git(&["status", "--porcelain"]), "");
    assert_eq!(desk.home.json(&["pane", "list"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_folder_that_cannot_be_a_project_is_refused_with_the_reason() {
    needs!();
    let Desk { home, repo } = &Desk::new();
    let (empty, bare) = (Repo::empty(home.host(), "empty"), repo.origin());
    let (missing, plain) = (home.host().path("missing"), home.host().home_dir());
    fs::create_dir(plain.join(".git")).unwrap();
    for (path, reason) in [
        (empty.path(), "no commits"),
        (bare.path(), "bare repository"),
        (&missing, "missing"),
        (&plain, "is not in a git repository"),
    ] {
        let error = home.error(&["project", "add", path.to_str().unwrap()]);
        assert!(text(&error, "message").contains(reason), "{error}");
    }
    assert_eq!(home.json(&["project", "list"]).as_array().unwrap().len(), 1);
}

#[test]
fn rows_follow_edits_commits_pushes_and_a_checkout_that_goes_and_returns() {
    needs!();
    let desk = Desk::new();
    let (repo, node) = (&desk.repo, desk.home.pid("node"));
    repo.git(&["switch", "--quiet", "--create", "side"]);
    repo.write("new/deep/file", "1");
    desk.wait_for("side", json!({"uncommitted": 1, "ahead": 0}));
    repo.commit("new/deep/file", "2");
    desk.wait_for("side", json!({"uncommitted": 0, "ahead": 1, "unpushed": 1}));
    repo.git(&["push", "--quiet", "--set-upstream", "origin", "side"]);
    desk.wait_for("side", json!({"ahead": 1, "unpushed": 0}));

    let wait_for_problem = |wanted: bool| {
        desk.home.wait_for_json("the checkout's problem", &["project", "list"], |projects| {
            projects[0]["checkouts"][0]["problem"].is_string() == wanted
        })
    };
    let origin = repo.origin();
    fs::remove_dir_all(repo.path()).unwrap();
    wait_for_problem(true);
    desk.refused(&[]);
    origin.git(&["clone", "--quiet", ".", repo.path_str()]);
    wait_for_problem(false);
    repo.write("again", "");
    desk.wait_for("main", json!({"uncommitted": 1}));
    assert_eq!(desk.home.pid("node"), node);
}

#[test]
fn a_pane_takes_its_worktrees_branch_even_if_it_came_before_the_project() {
    needs!();
    let Desk { home, .. } = &Desk::new();
    let web = Repo::new(home.host(), "web");
    web.write("src/index", "");
    let inside = web.path().join("src");
    home.ok(&["agent", "start", "mine", "--cwd", inside.to_str().unwrap(), "Look"]);
    let wait_for_branch = |branch: Value| {
        home.wait_for_json("the agent's row", &["queue"], |rows| {
            rows[0]["reason"] == "done" && rows[0]["branch"] == branch
        })
    };
    wait_for_branch(Value::Null);
    home.ok(&["project", "add", web.path_str()]);
    wait_for_branch(json!("main"));
    web.git(&["switch", "--quiet", "--create", "side"]);
    wait_for_branch(json!("side"));
    home.ok(&["project", "remove", "web", "--yes"]);
    wait_for_branch(Value::Null);
}

#[test]
fn an_agent_that_would_start_during_down_kill_does_not_outlive_it() {
    needs!();
    let desk = Desk::new();
    crate::survival::slow_to_close(&desk.home);
    desk.hook("post-checkout", "touch ~/reached; until [ -e ~/go ]; do sleep 0.05; done");
    let _asking = desk.home.spawn(&["task", "new", "Fix", "--project", "api"]);
    desk.wait_for_file("reached");
    desk.home.ok(&["down", "--kill"]);
    assert_eq!(desk.home.json(&["status"])["pids"], json!([]));
}
