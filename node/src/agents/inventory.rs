//! Which agents this machine has. Files tell all but a version, and a program is run for that
//! only when someone asks, once for each time that it changes.

use std::{
    collections::BTreeMap,
    env,
    path::Path,
    process::Stdio,
    sync::Arc,
    time::{Duration, SystemTime},
};

use muster_shared::{
    Context, Result,
    config::{Catalogue, Credentials, Edits, Manifest},
    state::{NodeChange, Program, Readiness},
    text::one_line,
};
use serde::{Deserialize, Serialize};
use tokio::{
    io::AsyncReadExt,
    sync::{Mutex, watch},
    task::JoinSet,
};

use crate::{Base, paths, settings};

const VERSIONS: &str = "agent versions";
const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_OUTPUT: u64 = 4096;

#[derive(Clone)]
pub(super) struct Inventory {
    base: Base,
    /// As last read. While `config.toml` as a whole is broken, running agents keep these.
    manifests: watch::Sender<Arc<Catalogue>>,
    /// Held from reading the files until the rows are published.
    surveying: Arc<Mutex<()>>,
    probing: Arc<Mutex<()>>,
}

/// What a program said, and the file that it was then.
#[derive(Clone, Serialize, Deserialize)]
struct Version {
    of: Stamp,
    text: String,
}

type Stamp = (String, Option<SystemTime>);

impl Inventory {
    pub fn start(base: Base) -> Self {
        let edits = Edits::watch(&base.home);
        let manifests = watch::Sender::new(Arc::new(
            base.config.manifests().unwrap_or_else(|_| base.config.inherited_manifests()),
        ));
        let inventory =
            Self { base, manifests, surveying: Arc::default(), probing: Arc::default() };
        let edits = edits.inspect_err(|failure| tracing::warn!("{failure}")).ok();
        tokio::spawn(inventory.clone().follow(edits));
        inventory
    }

    pub fn manifests(&self) -> watch::Receiver<Arc<Catalogue>> {
        self.manifests.subscribe()
    }

    /// The manifests as they are on disk now, which running agents then get too.
    pub fn reload(&self) -> Result<Arc<Catalogue>> {
        let read = Arc::new(self.base.config.manifests()?);
        self.manifests.send_if_modified(|held| std::mem::replace(held, read.clone()) != read);
        Ok(read)
    }

    async fn follow(self, mut edits: Option<Edits>) {
        let mut wanted = self.base.wanted.clone();
        loop {
            if let Err(failure) = self.survey().await {
                tracing::warn!("{failure}");
            }
            tokio::select! {
                Some(()) = async { edits.as_mut()?.next().await; Some(()) } => {}
                Ok(()) = wanted.changed() => {}
                else => return,
            }
        }
    }

    /// Publishes what the files say, and returns each agent's row with its program's stamp.
    pub async fn survey(&self) -> Result<BTreeMap<String, (Program, Option<Stamp>)>> {
        let _one_at_a_time = self.surveying.lock().await;
        let versions: BTreeMap<String, Version> =
            settings::load(&self.base.store, VERSIONS).await?;
        let inventory = self.clone();
        let look = move || -> BTreeMap<_, _> {
            let all = inventory.reload().unwrap_or_else(|_| inventory.manifests.borrow().clone());
            let row =
                |(name, manifest): (&String, _)| (name.clone(), row(manifest, versions.get(name)));
            all.iter().map(row).collect()
        };
        let rows = tokio::task::spawn_blocking(look).await.attempting("look for agents")?;
        let held: Vec<String> =
            self.base.state.read(|state| state.programs.keys().cloned().collect());
        let gone = held.into_iter().filter(|name| !rows.contains_key(name));
        let put = rows
            .iter()
            .map(|(name, (row, _))| NodeChange::Program(name.clone(), Some(row.clone())));
        self.base.state.publish(gone.map(|name| NodeChange::Program(name, None)).chain(put));
        Ok(rows)
    }

    /// Surveys, and asks for the versions that are not known, of `only` that agent if given.
    pub async fn probe(&self, only: Option<&str>) -> Result<BTreeMap<String, Program>> {
        let _one_at_a_time = self.probing.lock().await;
        let mut asking = JoinSet::new();
        for (name, (row, stamp)) in self.survey().await? {
            let manifests = self.manifests.borrow().clone();
            if let (Some(of), Some(Ok(manifest)), None) = (stamp, manifests.get(&name), row.version)
                && !manifest.version.is_empty()
                && only.is_none_or(|only| only == name)
            {
                let arguments = manifest.version.clone();
                asking.spawn(async move {
                    let said = tokio::time::timeout(PATIENCE, ask(&of.0, &arguments)).await;
                    Some((name, Version { text: said.ok()??, of }))
                });
            }
        }
        if !asking.is_empty() {
            let mut known: BTreeMap<String, Version> =
                settings::load(&self.base.store, VERSIONS).await?;
            known.extend(asking.join_all().await.into_iter().flatten());
            settings::save(&self.base.store, VERSIONS, known).await?;
        }
        Ok(self.survey().await?.into_iter().map(|(name, (row, _))| (name, row)).collect())
    }
}

fn row(manifest: &Result<Manifest>, known: Option<&Version>) -> (Program, Option<Stamp>) {
    let manifest = match manifest {
        Ok(manifest) => manifest,
        Err(failure) => {
            let problem = Some(failure.message.clone());
            return (Program { readiness: Readiness::Broken, problem, ..Program::default() }, None);
        }
    };
    let missing = Program { install: manifest.install.clone(), ..Program::default() };
    let program = manifest.program();
    if paths::depends_on_folder(program) {
        let path = Some(program.to_owned());
        return (Program { readiness: Readiness::Installed, path, ..missing }, None);
    }
    let Some(path) = paths::find_program(program, Path::new("/")) else { return (missing, None) };
    // npm gives every file the same modification time, but the change time is the install's.
    let changed = path.metadata().ok().map(|file| {
        use std::os::unix::fs::MetadataExt;
        let since = Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH + since
    });
    let stamp = (path.to_string_lossy().into_owned(), changed);
    let version = known.filter(|known| known.of == stamp).map(|known| known.text.clone());
    let (readiness, path) = (readiness(&manifest.credentials), Some(stamp.0.clone()));
    (Program { readiness, path, version, ..missing }, Some(stamp))
}

fn readiness(Credentials { variables, files }: &Credentials) -> Readiness {
    let home = env::home_dir().unwrap_or_default();
    let is_set = |name: &String| env::var_os(name).is_some_and(|value| !value.is_empty());
    // Some agents make an empty `{}` before anyone signs in.
    let is_filled = |file: &String| home.join(file).metadata().is_ok_and(|file| file.len() > 3);
    if variables.iter().any(is_set) || files.iter().any(is_filled) {
        Readiness::Ready
    } else if variables.is_empty() && files.is_empty() {
        Readiness::Installed
    } else {
        Readiness::SignedOut
    }
}

async fn ask(program: &str, arguments: &[String]) -> Option<String> {
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).env("PATH", paths::search_path()).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, mut output) = (command.spawn().ok()?, Vec::new());
    let streams = child.stdout.take()?.chain(child.stderr.take()?);
    streams.take(LONGEST_OUTPUT).read_to_end(&mut output).await.ok()?;
    child.wait().await.ok().filter(|status| status.success())?;
    version_in(&String::from_utf8_lossy(&output))
}

/// The first word that looks like a version, else the first line.
fn version_in(output: &str) -> Option<String> {
    let mut words = output.split_whitespace().map(|word| word.trim_start_matches('v'));
    let number =
        words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'));
    number.or(output.trim().lines().next()).map(|version| one_line(version, 64))
}
