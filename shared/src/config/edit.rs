//! `config get` and `config set`, by dotted key.

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Key, Table};

use super::{Config, LiveConfig, catalogue::check_section, live::parse};
use crate::{
    Code, Context, Failure, Home, Result,
    home::{read_if_present, write_durably},
    text,
};

/// The value in effect, which is the default where the file is silent.
pub fn get(home: &Home, key: &str) -> Result<Value> {
    let config = serde_json::to_value(LiveConfig::new(home).get()?).attempting("encode JSON")?;
    let found = split(key)?.iter().try_fold(&config, |table, part| table.get(part.get()));
    found.cloned().ok_or_else(|| {
        let known = keys("", &config);
        let hint = match text::nearest(key, known.iter().map(String::as_str)) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("the keys are {}", known.join(", ")),
        };
        Failure::new(Code::NotFound, format!("there is no setting `{key}`")).hint(hint)
    })
}

/// Keeps the file's comments and order, and writes nothing unless the result is valid.
pub fn set(home: &Home, key: &str, value: &str) -> Result<()> {
    home.create()?;
    // Through any symlink, since dotfiles often live in a repository.
    let path = home.config_file().canonicalize().unwrap_or_else(|_| home.config_file());
    let before = read_if_present(&path)?.unwrap_or_default();
    parse::<Value>(&path, &before)?;
    let document: DocumentMut = before.parse().attempting("read config.toml")?;
    let parts = split(key)?;
    let attempt = |value: toml_edit::Value| {
        let after = with_value(document.clone(), &parts, value).ok_or_else(|| {
            Failure::new(Code::Invalid, format!("`{key}` goes through a value, not a section"))
        })?;
        parse::<Config>(&path, &after)?;
        if let [section, agent, ..] = &parts[..]
            && section.get() == "agents"
        {
            check_section(&path, &after, agent.get())?;
        }
        Ok::<_, Failure>(after)
    };
    // A shell strips quotes, so what does not fit as TOML is tried as a string.
    let after = match value.parse() {
        Ok(typed) => attempt(typed).or_else(|failure| attempt(value.into()).or(Err(failure))),
        Err(_) => attempt(value.into()),
    };
    let is_named_by_user = parts[0].get() == "agents" || key.starts_with("notify.webhooks.");
    let after = after.map_err(|failure| match get(home, key) {
        Err(unknown) if unknown.code == Code::NotFound && !is_named_by_user => unknown,
        Err(broken) if broken.code == Code::BadConfig => broken,
        _ => {
            let cause = failure.message.split_once(": ").map_or("", |(_, cause)| cause);
            Failure::new(Code::Invalid, format!("`{key}` cannot be that: {cause}"))
                .hint("nothing was changed")
        }
    })?;
    write_durably(&path, after.as_bytes())
}

fn with_value(
    mut document: DocumentMut,
    parts: &[Key],
    mut value: toml_edit::Value,
) -> Option<String> {
    let (last, sections) = parts.split_last()?;
    let mut table: &mut dyn toml_edit::TableLike = document.as_table_mut();
    for section in sections {
        let mut fresh = Table::new();
        fresh.set_implicit(true);
        table = table.entry(section).or_insert(Item::Table(fresh)).as_table_like_mut()?;
    }
    match table.get_mut(last).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(last, value.into())),
    }
    Some(document.to_string())
}

fn split(key: &str) -> Result<Vec<Key>> {
    Key::parse(key).map_err(|_| {
        Failure::new(Code::Invalid, format!("`{}` is not a key", text::one_line(key, 80)))
            .hint("write it with dots, such as `verify.timeout`")
    })
}

fn keys(prefix: &str, value: &Value) -> Vec<String> {
    let Some(table) = value.as_object() else { return vec![prefix[1..].to_owned()] };
    table.iter().flat_map(|(name, value)| keys(&format!("{prefix}.{name}"), value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_keeps_comments_and_refuses_what_does_not_fit() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        std::fs::write(home.config_file(), "# mine\n[verify]\nslots = 1 # slow box\n").unwrap();
        set(&home, "verify.slots", "3").unwrap();
        set(&home, "tasks.agent", "007").unwrap();
        set(&home, "agents.mine.command", r#"["x", "{prompt}"]"#).unwrap();
        assert_eq!(set(&home, "verify.slots", "many").unwrap_err().code, Code::Invalid);
        assert!(set(&home, "verify.slot", "1").unwrap_err().to_string().contains("`verify.slots`"));
        let text = std::fs::read_to_string(home.config_file()).unwrap();
        assert!(text.starts_with("# mine\n[verify]\nslots = 3 # slow box\n"), "{text}");
        assert_eq!(get(&home, "tasks.agent").unwrap(), "007");
        assert_eq!(get(&home, "agents.mine.command").unwrap()[1], "{prompt}");
    }
}
