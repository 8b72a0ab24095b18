//! OpenCode keeps its conversations in a database, so its server is asked.

use std::path::Path;

use muster_shared::{Result, text};

use super::server::Server;

/// `None` unless the conversation ends in a finished message with words in it.
pub async fn last_answer(launch_folder: &Path, conversation: &str) -> Result<Option<String>> {
    let is_id = conversation.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let Some(server) = Server::of_launch(launch_folder).await.filter(|_| is_id) else {
        return Ok(None);
    };
    let messages = server.get(&format!("/session/{conversation}/message?limit=1")).await?;
    let last = messages.as_array().and_then(|all| all.last()).filter(|message| {
        message["info"]["role"] == "assistant" && message["info"]["finish"] == "stop"
    });
    let parts = last.and_then(|message| message["parts"].as_array()).into_iter().flatten();
    let words =
        parts.filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str());
    Ok(Some(text::printable(&words.collect::<Vec<_>>().join("\n"))).filter(|said| !said.is_empty()))
}
