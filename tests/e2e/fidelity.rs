//! Real programs and recordings give the same screen in a pane as in tmux.

use muster_rig::{Home, Run, needs, wait_for_value};

/// The same command in a 120x40 pane and in a tmux window of that size.
struct Pair<'a> {
    home: &'a Home,
    pane: String,
    socket: String,
}

impl<'a> Pair<'a> {
    fn start(home: &'a Home, script: &str) -> Self {
        // One terminal type for both, so that programs send the same sequences.
        let script = format!("export TERM=xterm-256color; {script}");
        let pane = home.ok(&["pane", "new", "--size", "120x40", "--", "sh", "-c", &script]);
        let pair = Self { home, socket: format!("{pane}.tmux"), pane };
        home.host().write("tmux.conf", "set -g status off\nset -s escape-time 0\n");
        pair.tmux(&["-f", "tmux.conf", "new", "-d", "-x", "120", "-y", "40", "sh", "-c", &script]);
        pair
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        self.home.host().command("tmux").args(["-u", "-S", &self.socket]).args(arguments).run().ok()
    }

    fn type_text(&self, text: &str) {
        self.home.ok(&["pane", "send", &self.pane, text]);
        self.tmux(&["send-keys", "-l", text]);
    }

    fn press(&self, ours: &str, theirs: &str) {
        self.home.ok(&["pane", "keys", &self.pane, ours]);
        self.tmux(&["send-keys", theirs]);
    }

    fn resize(&self, cols: &str, rows: &str) {
        self.home.ok(&["pane", "resize", &self.pane, &format!("{cols}x{rows}")]);
        self.tmux(&["resize-window", "-x", cols, "-y", rows]);
    }

    /// Waits until both show `text` and are the same.
    #[track_caller]
    fn agree_on(&self, text: &str) {
        let rows = |screen: String| {
            screen.lines().map(|row| row.trim_end().to_owned()).collect::<Vec<_>>()
        };
        let both = || {
            [
                self.home.ok(&["pane", "read", &self.pane]),
                line_drawing(&self.tmux(&["capture-pane", "-p", "-e"])),
            ]
            .map(rows)
        };
        wait_for_value(text, both, |[ours, theirs]| {
            ours == theirs && ours.iter().any(|row| row.contains(text))
        });
    }
}

/// tmux reports line drawing as letters between shift-out and shift-in, among its colours and links.
fn line_drawing(captured: &str) -> String {
    let (mut text, mut drawing, mut characters) = (String::new(), false, captured.chars());
    while let Some(character) = characters.next() {
        match character {
            '\x1b' => match characters.next() {
                Some(']') => _ = characters.find(|&c| c == '\\'),
                _ => _ = characters.find(char::is_ascii_alphabetic),
            },
            '\x0e' | '\x0f' => drawing = character == '\x0e',
            _ => {
                let shape =
                    "jklmnqtuvwx".find(character).and_then(|at| "┘┐┌└┼─├┤┴┬│".chars().nth(at));
                text.push(shape.filter(|_| drawing).unwrap_or(character));
            }
        }
    }
    text.trim_end().to_owned()
}

fn started() -> Home {
    let home = crate::home("alpha");
    let lines =
        (1..=300).map(|n| format!("{n}\tnaïve 日本語 e\u{301} {}\n", "word ".repeat(n % 40)));
    home.host().write("text", lines.collect::<String>());
    home.ok(&["up"]);
    home
}

#[test]
fn agent_recordings_match_tmux_at_every_marker() {
    needs!(Program("tmux"));
    let home = started();
    for name in ["claude", "claude-osc7501", "codex", "gemini", "opencode"] {
        let path = format!("{}/tests/fixtures/recordings/{name}.cast", env!("CARGO_MANIFEST_DIR"));
        let mut parts = vec![String::new()];
        for line in std::fs::read_to_string(path).unwrap().lines().skip(1) {
            match serde_json::from_str::<(f64, String, String)>(line).unwrap() {
                (_, kind, output) if kind == "o" => *parts.last_mut().unwrap() += &output,
                (_, kind, _) if kind == "m" => parts.push(String::new()),
                _ => {}
            }
        }
        for count in 1..=parts.len() {
            // The mark says that all before it has been parsed.
            home.host().write(
                "part",
                parts[..count].concat() + "\x18\x1b[?2026l\x1b[r\x1b[40;1H\x1b[2Kplayed",
            );
            let pair = Pair::start(&home, "stty raw -echo; cat part; exec sleep 600");
            pair.agree_on("played");
            pair.tmux(&["kill-server"]);
            home.ok(&["pane", "close", &pair.pane]);
        }
    }
}

#[test]
fn vim_matches_tmux() {
    needs!(Program("tmux"), Program("vim"));
    let home = started();
    // What is left on vim's last row depends on when its terminal's answers reach it.
    let quiet = "--cmd 'set shortmess+=F' -c 'set number noruler noshowcmd'";
    let vim = Pair::start(&home, &format!("vim -n -i NONE -u DEFAULTS {quiet} text"));
    vim.agree_on("naïve");
    vim.press("pagedown", "NPage");
    vim.type_text(":vsplit\r150Gotyped 語");
    vim.agree_on("typed 語");
    vim.press("ctrl+c", "C-c");
    vim.resize("90", "30");
    vim.type_text("5\x195\x05:echo 'all' 'done'\r");
    vim.agree_on("all done");
}

#[test]
fn less_matches_tmux() {
    needs!(Program("tmux"), Program("less"));
    let home = started();
    let less = Pair::start(&home, "echo underneath; less text; cat");
    less.agree_on("naïve");
    less.type_text("/^200\r");
    less.agree_on("201");
    less.press("up", "Up");
    less.press("up", "Up");
    less.agree_on("199");
    less.type_text("q");
    less.agree_on("underneath");
}

#[test]
fn dialog_and_ncdu_match_tmux() {
    needs!(Program("tmux"), Program("dialog"), Program("ncdu"));
    let home = started();
    let dialog = Pair::start(&home, "dialog --checklist Pick 15 50 4 a Apples off b Beans off");
    dialog.agree_on("┌──");
    dialog.press("down", "Down");
    dialog.type_text(" ");
    dialog.agree_on("[*] b");
    home.host().sh("mkdir -p tree/inner; cp text tree/inner/deep; cp text tree/日本");
    let ncdu = Pair::start(&home, "ncdu tree");
    ncdu.agree_on("/inner");
    ncdu.type_text("?");
    ncdu.agree_on("ncdu help");
}

#[test]
fn htop_matches_tmux() {
    needs!(Program("tmux"), Program("htop"));
    let home = started();
    let pane = home.ok(&["pane", "new", "--", "sleep", "600"]);
    let pid = crate::pane(&home, &pane)["pid"].take();
    // Meters and columns that cannot differ between two runs.
    let settings = "fields=0 48 1\nleft_meters=Hostname\nleft_meter_modes=2\nright_meters=Blank\nright_meter_modes=2\n";
    home.host().write("htoprc", settings);
    let htop = Pair::start(&home, &format!("HTOPRC=htoprc htop -p {pid}"));
    htop.agree_on("sleep 600");
    htop.press("f2", "F2");
    htop.agree_on("Display options");
}
