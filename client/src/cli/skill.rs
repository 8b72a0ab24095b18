//! `skill`: the page that teaches an agent to drive Muster.

use std::path::PathBuf;

use clap::Args;
use muster_shared::{
    Code, Context, Failure, Result,
    home::{read_if_present, write_durably},
};
use serde_json::json;

use super::{Invocation, Outcome};

const SKILL: &str = include_str!("skill.md");
/// Under the home folder: Claude Code's own, and the one that other agents share.
const SKILL_FOLDERS: [&str; 2] = [".claude/skills", ".agents/skills"];

#[derive(Args)]
pub struct Skill {
    /// Write it where this computer's agents look for skills, instead of printing it
    #[arg(long)]
    pub install: bool,
    /// Install it in this skills folder only
    #[arg(long, value_name = "DIR", requires = "install")]
    dir: Option<PathBuf>,
}

impl Skill {
    pub async fn run(self, cli: &Invocation) -> Outcome {
        if !self.install {
            return cli.show(json!({ "skill": SKILL }), SKILL);
        }
        let folders = self.dir.map_or_else(usual_folders, |folder| Ok(vec![folder]))?;
        let files: Vec<_> = folders.iter().map(|folder| folder.join("muster/SKILL.md")).collect();
        for file in &files {
            if read_if_present(file)?.is_some_and(|found| found != SKILL) {
                cli.confirm(&format!("replace {}", file.display())).await?;
            }
        }
        for file in &files {
            let folder = file.parent().unwrap_or(file);
            std::fs::create_dir_all(folder)
                .attempting(format_args!("make {}", folder.display()))?;
            write_durably(file, SKILL.as_bytes())?;
        }
        let shown: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
        cli.show(json!({ "installed": shown }), shown.join("\n"))
    }
}

fn usual_folders() -> Result<Vec<PathBuf>> {
    let home = std::env::home_dir().ok_or_else(|| {
        Failure::new(Code::Invalid, "HOME is not set").hint("name a skills folder with --dir")
    })?;
    Ok(SKILL_FOLDERS.iter().map(|folder| home.join(folder)).collect())
}
