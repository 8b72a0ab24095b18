//! Gives one launch of an agent Muster's MCP server, beside the user's own servers.

use std::path::Path;

use muster_shared::{
    Home,
    home::{HOME_VARIABLE, SOCKET_VARIABLE},
};
use serde_json::{Value, json};

/// Longer than the longest `wait`.
const TOOL_SECONDS: u32 = 3700;
const OPENCODE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

/// Leaves alone an agent that takes servers only from its settings, and a command that hides its
/// program.
pub(super) fn wire(
    agent: &str,
    home: &Home,
    command: &mut Vec<String>,
    environment: &mut Vec<(String, String)>,
) {
    let Some(program) = command.iter().position(|word| Path::new(word).ends_with(agent)) else {
        return;
    };
    // Some agents strip a server's environment, so it is told the way to the node.
    let [muster, folder, socket] =
        [&home.run("bin/muster"), home.state_folder(), &home.node_socket()]
            .map(|path| json!(path.to_string_lossy()));
    let variables = json!({ HOME_VARIABLE: folder, SOCKET_VARIABLE: socket });
    let argument = match agent {
        "claude" => {
            let server = json!({ "command": muster, "args": ["mcp"], "env": variables });
            // Without the equals sign, the flag would take the prompt as well.
            format!("--mcp-config={}", json!({ "mcpServers": { "muster": server } }))
        }
        // A JSON string is also a TOML one.
        "codex" => format!(
            "--config=mcp_servers.muster={{command={muster},args=[\"mcp\"],\
             env={{{HOME_VARIABLE}={folder},{SOCKET_VARIABLE}={socket}}},\
             tool_timeout_sec={TOOL_SECONDS}}}"
        ),
        "opencode" => {
            let server = json!({
                "type": "local", "command": [muster, "mcp"], "environment": variables,
                "timeout": TOOL_SECONDS * 1000,
            });
            return add_to_opencode(server, environment);
        }
        _ => return,
    };
    command.insert(program + 1, argument);
}

fn add_to_opencode(server: Value, environment: &mut Vec<(String, String)>) {
    let given = environment.iter().rfind(|(name, _)| name == OPENCODE_CONFIG);
    let given =
        given.map(|(_, value)| value.clone()).or_else(|| std::env::var(OPENCODE_CONFIG).ok());
    let config = serde_json::from_str(given.as_deref().unwrap_or("{}"));
    // What cannot be understood is the user's, and stays as it is.
    let Ok(Value::Object(mut config)) = config else { return };
    if let Some(servers) = config.entry("mcp").or_insert(json!({})).as_object_mut() {
        servers.entry("muster").or_insert(server);
        environment.push((OPENCODE_CONFIG.to_owned(), Value::Object(config).to_string()));
    }
}
