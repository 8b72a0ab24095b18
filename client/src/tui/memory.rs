//! `ui.json`: what the TUI remembers from one run to the next.

use std::{collections::BTreeSet, path::Path};

use muster_shared::{
    Code, Failure, Home, Result,
    home::{read_json, write_json},
};
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, task::JoinHandle};

use super::layout::{Page, Tab};

const VERSION: u32 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    version: u32,
    /// Repositories that the person chose not to add.
    pub declined: BTreeSet<String>,
    pub tabs: Vec<Tab>,
}

pub struct Memory {
    /// A slow disk gets only the latest.
    latest: watch::Sender<Remembered>,
    saver: JoinHandle<()>,
}

impl Memory {
    /// A file that cannot be read gives an empty memory and the reason, and is left as it is.
    pub fn load(home: &Home) -> (Self, Option<Failure>) {
        let path = home.data("ui.json");
        let loaded = read(&path);
        let (latest, mut changes) = watch::channel(loaded.clone().unwrap_or_default());
        let saver = tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                let (path, remembered) = (path.clone(), changes.borrow_and_update().clone());
                // Failing costs only the layout, which is not worth interrupting anyone for.
                let _ = tokio::task::spawn_blocking(move || save(&path, remembered)).await;
            }
        });
        (Self { latest, saver }, loaded.err())
    }

    pub fn get(&self) -> watch::Ref<'_, Remembered> {
        self.latest.borrow()
    }

    pub fn decline(&self, repository: String) {
        self.latest.send_if_modified(|remembered| remembered.declined.insert(repository));
    }

    pub fn set_tabs(&self, tabs: &[Tab]) {
        let is_passing =
            |tab: &Tab| tab.root.pages().iter().any(|p| matches!(p, Page::Starting(_)));
        if self.get().tabs != tabs && !tabs.iter().any(is_passing) {
            self.latest.send_modify(|remembered| remembered.tabs = tabs.to_vec());
        }
    }

    /// Returns once the latest is on disk.
    pub async fn close(self) {
        drop(self.latest);
        let _ = self.saver.await;
    }
}

fn read(path: &Path) -> Result<Remembered> {
    let remembered: Remembered = read_json(path)?.unwrap_or_default();
    if remembered.version > VERSION {
        let message = format!("{} is from a newer Muster", path.display());
        return Err(Failure::new(Code::NeedsUpgrade, message).hint("tabs are not remembered"));
    }
    Ok(remembered)
}

fn save(path: &Path, mut remembered: Remembered) -> Result<()> {
    // Another TUI may have been answered meanwhile.
    remembered.declined.extend(read(path)?.declined);
    write_json(path, &Remembered { version: VERSION, ..remembered })
}
