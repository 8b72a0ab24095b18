//! `mcp`: the tools by which an agent drives helpers, served on stdin and stdout.

mod tools;

use std::process::ExitCode;

use muster_shared::{Code, Context, Failure, Home, Result, VERSION};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
        ToolAnnotations,
    },
    schemars::JsonSchema,
    service::RequestContext,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Global, Invocation, Outcome, output};

const INSTRUCTIONS: &str = "Muster runs other coding agents as your helpers, on this machine or \
    another. Start one with a prompt that stands on its own, wait for it, use its answer, and close \
    it. Only a person can answer a helper's permission question.";

/// A tool is the type of its arguments.
trait Tool: DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
    const PURPOSE: &str;
    const ONLY_READS: bool = false;

    fn run(self, cli: &mut Invocation) -> impl Future<Output = Result<Value>> + Send;
}

fn describe<T: Tool>() -> rmcp::model::Tool {
    rmcp::model::Tool::new(T::NAME, T::PURPOSE, JsonObject::new())
        .with_input_schema::<T>()
        .with_annotations(ToolAnnotations::new().read_only(T::ONLY_READS))
}

async fn invoke<T: Tool>(cli: &mut Invocation, arguments: Value) -> Result<Value> {
    let tool: T = serde_json::from_value(arguments).map_err(|cause| {
        Failure::new(Code::Invalid, format!("the arguments do not fit {}: {cause}", T::NAME))
    })?;
    tool.run(cli).await
}

macro_rules! offer {
    ($($tool:ident),*) => {
        fn describe_all() -> Vec<rmcp::model::Tool> {
            vec![$(describe::<tools::$tool>()),*]
        }

        async fn dispatch(cli: &mut Invocation, name: &str, arguments: Value) -> Option<Result<Value>> {
            match name {
                $(tools::$tool::NAME => Some(invoke::<tools::$tool>(cli, arguments).await),)*
                _ => None,
            }
        }
    };
}

offer!(List, Start, Prompt, Wait, Read, Task, Rename, Close);

/// Each call dials anew, so an agent's start waits for nothing and a node's restart costs nothing.
struct Server(Home);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("muster", VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(describe_all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut cli = Invocation::new(Global::default(), self.0.clone());
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let outcome =
            context.ct.run_until_cancelled(dispatch(&mut cli, &request.name, arguments)).await;
        cli.hang_up().await;
        let text = |value: Value| vec![ContentBlock::text(value.to_string())];
        match outcome {
            Some(Some(Ok(value))) => Ok(CallToolResult::success(text(value)).into()),
            Some(Some(Err(failure))) => {
                let error = json!({ "error": output::failure_json(&failure) });
                Ok(CallToolResult::error(text(error)).into())
            }
            Some(None) => Err(ErrorData::invalid_params("there is no such tool", None)),
            None => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }
}

pub async fn serve(cli: &Invocation) -> Outcome {
    let server = Server(cli.home().clone()).serve(rmcp::transport::stdio()).await;
    let server = server.attempting("greet the MCP client").map_err(|failure| {
        failure.hint("`muster mcp` is for an agent to run; see docs/helpers.md")
    })?;
    server.waiting().await.attempting("serve MCP")?;
    Ok(ExitCode::SUCCESS)
}
