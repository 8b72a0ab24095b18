//! Values that several commands take.

use std::{path::Path, time::Duration};

use muster_shared::{Code, Failure, Result, link::ssh::SshTarget};

use super::invocation::absolute;

pub fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').unwrap_or_default();
    if key.is_empty() {
        return Err("write it as KEY=VALUE");
    }
    Ok((key.to_owned(), value.to_owned()))
}

/// A number of seconds, or a time with its unit.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let parsed = seconds.or_else(|| humantime::parse_duration(text).ok());
    parsed.ok_or("write a number of seconds, or a time such as 30m or 2h")
}

/// ssh runs later and in another folder, so the key and config files in `options` become absolute.
pub fn ssh_target(address: &str, mut options: Vec<String>) -> Result<SshTarget> {
    let mut names_a_file = false;
    for option in &mut options {
        if names_a_file && Path::new(option).is_file() {
            *option = absolute(option)?;
        }
        names_a_file = matches!(option.as_str(), "-i" | "-F");
    }
    SshTarget::new(address, options)
}

/// Applies a `--timeout` to `work`. `awaited` completes the sentence "gave up after 5s on …".
pub async fn within<T>(
    limit: Option<Duration>,
    awaited: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(limit) = limit else { return work.await };
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        let message = format!("gave up after {} on {awaited}", humantime::format_duration(limit));
        Err(Failure::new(Code::TimedOut, message))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_seconds_unless_they_have_a_unit() {
        assert_eq!(duration("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("2m"), Ok(Duration::from_secs(120)));
        for bad in ["", "-1", "nan", "inf", "soon"] {
            assert!(duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn only_files_that_ssh_reads_become_absolute() {
        let options = ["-i", "Cargo.toml", "-l", "Cargo.toml", "-F", "none"].map(String::from);
        let options = ssh_target("host", options.to_vec()).unwrap().options;
        assert!(options[1].starts_with('/') && options[1].ends_with("/Cargo.toml"));
        assert_eq!(options[2..], ["-l", "Cargo.toml", "-F", "none"]);
    }
}
