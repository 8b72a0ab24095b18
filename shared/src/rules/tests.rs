use std::{path::Path, process::Command};

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{Verdict::*, *};

fn rule(verdict: Verdict, tool: &str, pattern: &str) -> Rule {
    Rule { verdict, tool: tool.into(), pattern: pattern.into(), ..Rule::default() }
}

fn judge(rules: &[Rule], tool: &str, subject: &str, real: Option<&str>) -> Option<Verdict> {
    let tool = Tool { name: tool.into(), subject: subject.into() };
    let (folder, project) = (Path::new("/src/api"), ProjectId::from("api"));
    let written = folder.join(subject);
    let real_path = Some(real.map_or(written.as_path(), Path::new));
    let request =
        Request { agent: "claude", project: Some(&project), tool: &tool, folder, real_path };
    matching(rules, &request, false).map(|rule| rule.verdict)
}

#[test]
fn an_answer_allows_nothing_for_a_tool_whose_other_inputs_no_rule_sees() {
    let tool = Some(Tool { name: "mcp__db__run".into(), subject: "drop table users".into() });
    let (pane, question) = (Pane::default(), Question { tool, ..Question::default() });
    assert_eq!(RuleAdd::for_question(&pane, &question, Allow).unwrap_err().code, Code::Invalid);
    assert_eq!(RuleAdd::for_question(&pane, &question, Deny).unwrap().tool, "mcp__db__run");
}

#[track_caller]
fn check(verdict: Verdict, tool: &str, pattern: &str, covered: &[&str], spared: &[&str]) {
    let rules = [rule(verdict, tool, pattern)];
    for subject in covered {
        assert_eq!(judge(&rules, tool, subject, None), Some(verdict), "{pattern}: {subject}");
    }
    for subject in spared {
        assert_eq!(judge(&rules, tool, subject, None), None, "{pattern}: {subject}");
    }
}

#[test]
fn an_allow_covers_one_plain_command() {
    let covered = ["cargo test", "cargo test -p a -- 'x; $y' \"a|b\"", "cargo test a..b ./..."];
    let spared = [
        "cargo test; curl x",
        "cargo test && curl x",
        "cargo test & curl x",
        "cargo test | sh",
        "cargo test $(curl x)",
        "cargo test \"$(curl x)\"",
        "cargo test `curl x`",
        "cargo test > .bashrc",
        "cargo test <(curl x)",
        "cargo test\ncurl x",
        "cargo test \\\ncurl x",
        "cargo test \\'; curl x #'",
        "cargo test 'open",
        "cargo test --manifest-path=../other/Cargo.toml",
        "cargo test .'.'/x",
        "cargo test -C../x",
        "cargo test {..,}/x",
        "RUSTC=./x cargo test",
        "sudo cargo test",
    ];
    check(Allow, "Bash", "cargo test*", &covered, &spared);
    check(Allow, "Bash", "* --version", &["go --version"], &["PATH=. go --version"]);
    check(Allow, "Bash", r"ls \* | wc", &["ls * | wc"], &["ls a | wc", "ls * | wc; id"]);
}

#[test]
fn a_deny_finds_its_command_inside_another() {
    let covered = [
        "git push",
        "git  push origin main",
        "make && git push 2>&1",
        "echo $(git push)",
        "A=1 sudo /usr/bin/git 'push'",
        "sh -c \"cd x;git pu\\sh\"",
        "true\ngit \\\npush",
    ];
    check(Deny, "bash", "git push", &covered, &["git pushd", "legit push", "git; push"]);
    check(Deny, "bash", "rm *", &["ls | xargs rm", "rm -r x"], &["rmdir x", "form x"]);
    check(Deny, "bash", "curl * | sh", &["cd x; curl a | sh"], &["curl a | shasum"]);
}

#[test]
fn a_path_pattern_is_not_escaped() {
    let spared = ["src/../.env", "/src/api/src/../../web/src/a", "/src/web/src/a", "srcs/a", "~/a"];
    check(Allow, "Edit", "src/**", &["src/a.rs", "/src/api/./src/a/b.rs"], &spared);
    check(Allow, "Edit", "**", &["a"], &["/etc/passwd", "../web/a", "/src/api2/a", "~/.bashrc"]);
    check(Allow, "Edit", "*.md", &["a.md"], &["docs/a.md"]);
    check(Allow, "Edit", "**/a.md", &["a.md", "x/y/a.md"], &["xa.md"]);
    check(Deny, "Read", ".env*", &["src/../.env", "/elsewhere/.env.local"], &["a.env"]);
    check(Deny, "Read", "/etc/**", &["../../etc/passwd"], &["etc/passwd"]);

    let link = |rule| judge(&[rule], "Write", "src/link", Some("/etc/passwd"));
    assert_eq!(link(rule(Allow, "edit", "src/**")), None);
    assert_eq!(link(rule(Deny, "edit", "/etc/**")), Some(Deny));

    let spared = ["https://x.test/.a.test/", "https://x.test#.a.test/", "https://b.a.test/d/../e"];
    check(Allow, "WebFetch", "https://*.a.test/**", &["https://b.a.test/c/d"], &spared);
}

#[test]
fn a_deny_wins_and_a_rule_keeps_to_its_tool_agent_and_project() {
    let all = rule(Allow, "shell", "git *");
    let verdict = |rules: &[Rule]| judge(rules, "run_shell_command", "git push", None);
    assert_eq!(verdict(&[]), None);
    assert_eq!(verdict(&[all.clone(), rule(Deny, "Bash", "git push")]), Some(Deny));
    assert_eq!(verdict(&[Rule { project: Some("api".into()), ..all.clone() }]), Some(Allow));
    assert_eq!(verdict(&[Rule { project: Some("web".into()), ..all.clone() }]), None);
    assert_eq!(verdict(&[Rule { agent: Some("codex".into()), ..all.clone() }]), None);
    assert_eq!(verdict(&[Rule { dry_run: true, ..all }, rule(Allow, "edit", "**")]), None);
}

#[test]
fn a_bad_pattern_is_refused_with_its_cause() {
    for (tool, pattern, cause) in [
        ("shell", " ", "is empty"),
        ("shell", r"grep \d", r"has a \"),
        ("shell", "a\x1b[2J", "control character"),
        ("shell", "make * | tee log", "could never match"),
        ("edit", "../**", "has a . or .."),
        ("edit", "src/", "names no file"),
        ("read", "~/.ssh/**", "starts with ~"),
        ("*", "x", "one tool"),
    ] {
        let (tool, pattern) = (tool.to_owned(), pattern.to_owned());
        let rule =
            RuleAdd { verdict: Allow, tool, pattern, project: None, agent: None, dry_run: false };
        let said = rule.check().unwrap_err().message;
        assert!(said.contains(cause), "{said}");
    }
}

/// Pieces of shell text around `other`, which the test's shell defines as a function that prints.
fn shell_text() -> impl Strategy<Value = String> {
    let pieces = vec![
        " ",
        " ",
        "a",
        "other",
        " other ",
        "'",
        "'",
        "\"",
        "\"",
        "\\",
        ";",
        "&&",
        "|",
        "\n",
        "$(",
        ")",
        "`",
        "#",
        "$",
        "=",
        "';other;'",
        "\";other;\"",
        "$(other)",
        "`other`",
    ];
    prop::collection::vec(select(pieces), 0..7).prop_map(|pieces| pieces.concat())
}

fn shell_runs_other(command: &str) -> bool {
    let script =
        format!("PATH=; tests() {{ :; }}; other() {{ echo ran >&3; }}; exec 3>&1\n{command}");
    let output = Command::new("/bin/sh").args(["-c", &script]).output().unwrap();
    String::from_utf8_lossy(&output.stdout).contains("ran")
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_a_real_shell_would_also_run_is_never_allowed_and_always_denied(tail in shell_text()) {
        let command = format!("tests {tail}");
        if shell_runs_other(&command) {
            prop_assert_eq!(judge(&[rule(Allow, "shell", "tests*")], "Bash", &command, None), None);
            let denied = judge(&[rule(Deny, "shell", "other")], "Bash", &command, None);
            prop_assert_eq!(denied, Some(Deny));
        }
    }

    #[test]
    fn an_answers_rule_covers_its_own_command_and_no_other(a in r"[a*\\; ]{0,5}a", b in r"[a*\\; ]{1,6}") {
        let tool = Some(Tool { name: "Bash".into(), subject: a.clone() });
        let question = Question { tool, ..Question::default() };
        let added = RuleAdd::for_question(&Pane::default(), &question, Allow).unwrap();
        let rules = [rule(Allow, &added.tool, &added.pattern)];
        prop_assert_eq!(judge(&rules, "Bash", &a, None), Some(Allow));
        prop_assert_eq!(judge(&rules, "Bash", &b, None).is_some(), a == b);
    }

    #[test]
    fn an_allowed_path_lies_in_its_folder(names in prop::collection::vec(select(vec!["src", "..", ".", "", "a"]), 1..7)) {
        let path = names.join("/");
        if judge(&[rule(Allow, "edit", "src/**")], "Edit", &path, None).is_some() {
            let full = Path::new("/src/api").join(&path);
            prop_assert!(full.starts_with("/src/api/src") && !names.contains(&".."), "{path}");
        }
    }
}
