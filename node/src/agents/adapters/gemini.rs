//! Gemini CLI. Its hooks can be set per launch only by root, so its title and screen tell all.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use muster_shared::{
    Result,
    state::{Conversation, Subagent, Tool},
};

use super::{Adapter, Pending, Prepared, Site};
use crate::agents::{
    event::Event,
    reading::{Activity, Dialog, DialogKind, Menu, Reading, Snapshot, indent, joined, stacked},
    session::Session,
    tracker::Evidence,
};

const CONVERSATION_FILE: &str = "conversation";
const PLACEHOLDER: &str = "  Type your message";
const LIMIT: &str = "Usage limit reached";
const CANCELLED: &str = "ℹ Request cancelled.";
/// What starts the row of a tool that is running.
const RUNNING_MARKS: [char; 2] = ['⊷', '⊶'];

pub(super) struct Gemini;

impl Adapter for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn wiring(&self) -> Vec<String> {
        Vec::new()
    }

    /// It runs a prompt behind its trust dialog, and again when it restarts after the answer.
    fn trust_flag(&self) -> Option<&'static str> {
        Some("--skip-trust")
    }

    fn prepare<'a>(&'a self, site: &'a Site<'a>) -> Pending<'a, Result<Prepared>> {
        let mut prepared = Prepared::default();
        let named = |flag: &str| {
            let at = site.arguments.iter().position(|word| word.split('=').next() == Some(flag))?;
            let joined = site.arguments[at].split_once('=').map(|(_, value)| value);
            Some(joined.or(site.arguments.get(at + 1).map(String::as_str)).unwrap_or_default())
        };
        let id = match ["--resume", "-r", "--session-id"].into_iter().find_map(named) {
            Some(given) => given.to_owned(),
            None => {
                let id = uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes());
                let id = id.into_uuid().to_string();
                prepared.arguments.push(format!("--session-id={id}"));
                id
            }
        };
        // `--resume` also takes "latest" and a number, which name nothing for good.
        if uuid::Uuid::try_parse(&id).is_ok() {
            prepared.files.push((CONVERSATION_FILE, id));
        }
        Box::pin(async { Ok(prepared) })
    }

    fn accompany(&self, session: Arc<Session>) -> Pending<'static, ()> {
        Box::pin(name_conversation(session))
    }

    fn read(&self, screen: &Snapshot) -> Reading {
        let reading = match last_box(screen) {
            Some(inside) => dialog(screen, inside),
            None => prompt(screen),
        };
        reading.unwrap_or(Reading::Unrecognised)
    }

    fn typed(&self, screen: &Snapshot) -> Option<String> {
        Some(joined(&input_box(screen)?.1))
    }

    fn title_says_working(&self, title: &str) -> bool {
        title.starts_with(['✦', '⏲'])
    }

    fn notice(&self, screen: &Snapshot) -> Option<Event> {
        let (tools, subagents) = running(screen);
        let request = last_box(screen).and_then(|inside| requested(&inside));
        Some(Event::UnderWay { tools, subagents, request })
    }

    fn is_limit(&self, error: &str) -> bool {
        [LIMIT, "RESOURCE_EXHAUSTED", "exhausted your"].iter().any(|words| error.contains(words))
    }

    fn is_signed_out(&self, error: &str) -> bool {
        error.contains(r#""code":401"#)
    }
}

/// The rows inside the box that ends the screen, which is where a dialog replaces the input box.
fn last_box(screen: &Snapshot) -> Option<Vec<String>> {
    let bottom = screen
        .lines
        .iter()
        .rposition(|line| !line.is_empty() && !line.trim_start().starts_with("Press Ctrl+O"))?;
    screen.lines[bottom].trim_start().starts_with('╰').then_some(())?;
    let inside = |line: &String| {
        let inside = line.trim_start().strip_prefix('│')?.strip_suffix('│')?;
        Some(inside.trim_end().to_owned())
    };
    let mut rows: Vec<String> = screen.lines[..bottom].iter().rev().map_while(inside).collect();
    rows.reverse();
    Some(rows)
}

fn dialog(screen: &Snapshot, inside: Vec<String>) -> Option<Reading> {
    let marked = inside.iter().rposition(|row| row.trim_start().starts_with("● "))?;
    let inside =
        Snapshot { lines: inside, width: screen.width.saturating_sub(2), ..<_>::default() };
    let menu = Menu::at(&inside, marked)?;
    let choices: Vec<String> = menu.choices.iter().map(|choice| choice.trim().into()).collect();
    let above = &inside.lines[..menu.top];
    let is_frame = |row: &&String| row.trim_start().starts_with(['╭', '╰']);
    let said: Vec<String> =
        above.iter().filter(|row| !is_frame(row)).map(|row| row.replace('│', " ")).collect();
    let mut text = joined(&said);
    if text.starts_with(LIMIT) {
        text.truncate(text.find(" /stats").unwrap_or(text.len()));
        return Some(Reading::Shut(Activity::Limited(text)));
    }
    let kind = match choices[0].as_str() {
        first if first.starts_with("Trust folder") => DialogKind::FolderTrust,
        first if first.ends_with("with Google") => DialogKind::SignIn,
        _ if follows_a_slash_command(screen) => return Some(Reading::Shut(Activity::Resting)),
        _ => DialogKind::Other,
    };
    let after_frame = above.iter().rposition(|row| is_frame(&row)).map_or(0, |frame| frame + 1);
    let asks = joined(&above[after_frame..]);
    if after_frame > 0 && text.starts_with("? ") {
        // A command's heading only repeats it, cut short.
        let subject = stacked(&said[usize::from(text.starts_with("? Shell"))..]);
        let rows =
            subject.lines().count().saturating_sub(stacked(&above[after_frame..]).lines().count());
        let subject: Vec<&str> = subject.lines().take(rows).map(str::trim_end).collect();
        text = format!("{asks}\n{}", subject.join("\n").trim_start_matches("? "));
    }
    Some(Reading::Dialog(Dialog { kind, text, asks, choices, selected: menu.selected }))
}

/// A menu that a person has opened is no question.
fn follows_a_slash_command(screen: &Snapshot) -> bool {
    let last_prompt = screen.lines.iter().rfind(|line| line.starts_with(" > "));
    screen.title.starts_with('◇') && last_prompt.is_some_and(|line| line.starts_with(" > /"))
}

/// A command that takes several rows may hold line breaks that cannot be told from wrapping.
fn requested(inside: &[String]) -> Option<Tool> {
    let [heading, top, only, bottom, asks, ..] = inside else { return None };
    let is_whole = heading.starts_with(" ? Shell")
        && top.starts_with(" ╭")
        && bottom.starts_with(" ╰")
        && asks.starts_with(" Allow execution of");
    let command = only.strip_prefix(" │")?.strip_suffix('│')?.trim();
    let is_cut = command.starts_with("... ") || command.ends_with('…');
    (is_whole && !is_cut).then(|| Tool { name: "Shell".to_owned(), subject: command.to_owned() })
}

/// The row of the rule above the input box, and what the box holds.
fn input_box(screen: &Snapshot) -> Option<(usize, Vec<String>)> {
    // The transcript's own rules are indented.
    let rule = screen.lines.iter().rposition(|line| line.starts_with("──"))?;
    let rows: Vec<&str> =
        screen.lines[rule..].iter().map(|row| row.trim_matches(['│', '▄', '▀'])).collect();
    // `*` is the mode that approves everything. `!` would run a message as a shell command.
    let first =
        rows.iter().take(6).position(|row| row.starts_with(" >") || row.starts_with(" *"))?;
    let rest = rows[first + 1..].iter().take_while(|row| row.is_empty() || indent(row) >= 3);
    let typed = [rows[first].get(3..).unwrap_or_default()].into_iter().chain(rest.copied());
    Some((rule, typed.map(str::to_owned).collect()))
}

fn prompt(screen: &Snapshot) -> Option<Reading> {
    let (lines, (rule, typed)) = (&screen.lines, input_box(screen)?);
    let draft = !typed[0].starts_with(PLACEHOLDER);
    let status = joined(&lines[rule.saturating_sub(3)..rule]);
    let spins = status.contains(|c| matches!(c, '\u{2801}'..='\u{28ff}'));
    let activity = if Gemini.title_says_working(&screen.title)
        || (spins && status.contains("esc to cancel"))
    {
        Activity::Working
    } else if spins || screen.title.starts_with('✋') {
        Activity::Unclear
    } else if lines[..rule.saturating_sub(1)].iter().all(String::is_empty) {
        // Its heading comes once it knows whether it has anything to ask.
        Activity::Early
    } else {
        outcome(this_turn(&lines[..rule]))
    };
    Some(Reading::Prompt { draft, activity })
}

/// What follows the last prompt.
fn this_turn(transcript: &[String]) -> &[String] {
    transcript.rsplit(|line| line.starts_with(" > ")).next().unwrap_or_default()
}

fn outcome(turn: &[String]) -> Activity {
    let Some(last) =
        turn.iter().rposition(|line| line.starts_with(['✦', '✕']) || line == CANCELLED)
    else {
        return Activity::Resting;
    };
    let rest = turn[last + 1..].iter().take_while(|row| indent(row) == 2);
    match joined([&turn[last]].into_iter().chain(rest)) {
        entry if entry.starts_with(CANCELLED) => Activity::Interrupted,
        entry => match entry.strip_prefix("✕ ") {
            Some(error) => Activity::Error(error.trim_matches(['[', ']']).to_owned()),
            None => Activity::Resting,
        },
    }
}

/// The tools and subagents that the present turn shows at work.
fn running(screen: &Snapshot) -> (Vec<Tool>, Vec<Subagent>) {
    let (mut tools, mut subagents) = (Vec::new(), Vec::new());
    let works = !screen.title.starts_with('◇');
    let end = input_box(screen).map_or(screen.lines.len(), |(rule, _)| rule);
    let rows = this_turn(&screen.lines[..end]).iter().filter(|_| works);
    let mut among_agents = false;
    for row in
        rows.map(|row| row.strip_prefix("│ ").unwrap_or_default().trim_end_matches(['│', ' ']))
    {
        if let Some(tool) = row.strip_prefix(RUNNING_MARKS) {
            let (name, subject) = tool.trim().split_once(' ').unwrap_or((tool.trim(), ""));
            tools.push(Tool { name: name.to_owned(), subject: subject.trim().to_owned() });
        } else if let Some(agent) = row.strip_prefix("! ").filter(|_| among_agents) {
            let task = agent.split(" · ").next().unwrap_or(agent).to_owned();
            subagents.push(Subagent { id: subagents.len().to_string(), task, waiting: false });
        }
        among_agents = row.starts_with("≡ ") || (among_agents && !row.is_empty());
    }
    (tools, subagents)
}

/// The id is known from the launch. The transcript's name also holds a time, so it is looked for.
async fn name_conversation(session: Arc<Session>) {
    let Ok(id) = tokio::fs::read_to_string(session.folder.join(CONVERSATION_FILE)).await else {
        return;
    };
    let mut known = session.tracked(|tracker| tracker.agent().conversation.clone());
    let mut turn = 0;
    loop {
        let conversation = known.unwrap_or(Conversation { id: id.clone(), path: None });
        let is_found = conversation.path.is_some();
        session.observe(Evidence::Event(Event::Conversation(conversation)));
        if is_found {
            return;
        }
        let later = session.until(|tracker| Some(tracker.agent().turn).filter(|now| *now > turn));
        turn = later.await;
        let (home, wanted) = (session.account_home.get().cloned(), id.clone());
        let found = tokio::task::spawn_blocking(move || transcript(&home?, &wanted)).await;
        let path = found.ok().flatten().map(|path| path.to_string_lossy().into_owned());
        known = Some(Conversation { id: id.clone(), path });
    }
}

/// Of several files for one conversation, the last is the one in use.
fn transcript(home: &Path, id: &str) -> Option<PathBuf> {
    let ending = format!("-{}.jsonl", id.get(..8)?);
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries(home.join("tmp")).flat_map(|dir| entries(dir.path().join("chats")));
    let ours = files.filter(|file| file.file_name().to_string_lossy().ends_with(&ending));
    ours.max_by_key(|file| file.file_name()).map(|file| file.path())
}
