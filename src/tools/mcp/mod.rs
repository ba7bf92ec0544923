//! The tools of MCP servers, and the gateway to those that are not listed one by one.

mod server_handle;

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use server_handle::McpServerHandle;

use super::files::run_blocking;
use super::spec::NoArguments;
use super::webfetch::truncate_and_spill;
use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, ToolOutput, Workspace, build_spec, parse_arguments};
use crate::documents::image;
use crate::mcp::{GATEWAY_TOOL_NAME, McpServerState, RemoteTool, format_tool_names};
use crate::protocol::{EncodedImage, ToolEffect, ToolOutcome, ToolResultDisplay, ToolSpec};
use crate::text::truncate_first_line;

/// The limit on tool specs in the first request, for all servers together.
const MAX_LISTED_SPEC_BYTES: usize = 16_000;
const MAX_LISTED_TOOLS: usize = 40;
/// How many of a search's matches come with their schemas.
const MAX_DETAILED_MATCHES: usize = 5;
const MAX_IMAGES: usize = 5;

/// The tools to list in a new chat's first request. It waits only briefly for servers that are still starting.
pub async fn list_initial_tools(workspace: &Arc<Workspace>) -> Vec<Arc<dyn Tool>> {
    let mut servers = workspace.mcp.wait_for_initial_statuses().await;
    // Fewest tools first, so that one large server does not use up the limits.
    servers.sort_by_key(|(_, status)| status.tools.len());
    let mut initial_tools: Vec<Arc<dyn Tool>> = Vec::new();
    let mut remaining_bytes = MAX_LISTED_SPEC_BYTES;
    for (server, status) in servers {
        let (server, tools) = (McpServerHandle::new(server.clone()), &status.tools);
        let may_fit = initial_tools.len() + tools.len() <= MAX_LISTED_TOOLS;
        let listable_specs = tools.iter().filter(|_| may_fit).filter_map(|tool| tool.to_provider_spec());
        let mut listed_specs: Vec<_> = listable_specs.collect();
        match remaining_bytes.checked_sub(listed_specs.iter().map(|spec| json!(spec).to_string().len()).sum()) {
            Some(new_remaining_bytes) => remaining_bytes = new_remaining_bytes,
            None => listed_specs.clear(),
        }
        if status.state == McpServerState::Starting || listed_specs.len() < tools.len() {
            initial_tools.push(Arc::new(McpGatewayTool::new(server.clone())));
        }
        for spec in listed_specs {
            initial_tools.push(Arc::new(McpProxyTool { server: server.clone(), spec }));
        }
    }
    initial_tools
}

/// The MCP tool that a model called by this name, whether or not it was in the first request.
pub async fn find_tool(workspace: &Arc<Workspace>, name: &str) -> Option<Arc<dyn Tool>> {
    workspace.mcp.start_all();
    let server = workspace.mcp.as_slice().iter().find(|server| name.starts_with(&server.prefix))?;
    let server = McpServerHandle::new(server.clone());
    if name[server.prefix().len()..] == *GATEWAY_TOOL_NAME {
        return Some(Arc::new(McpGatewayTool::new(server)));
    }
    Some(Arc::new(McpProxyTool { server, spec: build_spec::<NoArguments>(name, "") }))
}

/// Extracts the inner call from a gateway call, so that hooks and rules see the real tool name.
pub fn unwrap_gateway_call(name: &str, arguments: &Value) -> Option<(String, Value)> {
    let prefix =
        name.strip_suffix(GATEWAY_TOOL_NAME).filter(|prefix| prefix.starts_with("mcp__") && prefix.ends_with("__"))?;
    GatewayCall::deserialize(arguments).ok()?.into_inner_call(prefix)
}

/// A tool of a server. A listed one has its real spec; one that is looked up for a call needs only its name.
struct McpProxyTool {
    server: McpServerHandle,
    spec: ToolSpec,
}

#[async_trait]
impl Tool for McpProxyTool {
    fn name(&self) -> &str {
        &self.spec.name
    }

    fn get_spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn prepare_call(&self, arguments: Value, _: &ReadOnlyContext) -> Result<PreparedCall> {
        prepare_remote_call(&self.server, &self.spec.name, arguments).await
    }
}

struct McpGatewayTool {
    server: McpServerHandle,
    name: String,
}

impl McpGatewayTool {
    fn new(server: McpServerHandle) -> Self {
        Self { name: format!("{}{GATEWAY_TOOL_NAME}", server.prefix()), server }
    }
}

#[derive(Deserialize, JsonSchema)]
struct GatewayArguments {
    search: Option<String>,
    #[serde(flatten)]
    call: GatewayCall,
}

#[derive(Deserialize, JsonSchema)]
struct GatewayCall {
    tool: Option<String>,
    #[schemars(with = "Option<Map<String, Value>>")]
    arguments: Option<Value>,
}

impl GatewayCall {
    /// Returns the inner tool's name, with `prefix`, and its arguments. `None` if `tool` is missing or empty.
    fn into_inner_call(self, prefix: &str) -> Option<(String, Value)> {
        let tool = self.tool.filter(|tool| !tool.is_empty())?;
        let arguments = match self.arguments {
            None => json!({}),
            Some(Value::String(text)) => serde_json::from_str(&text).unwrap_or(Value::String(text)),
            Some(arguments) => arguments,
        };
        let name = format!("{prefix}{}", tool.strip_prefix(prefix).unwrap_or(&tool));
        unwrap_gateway_call(&name, &arguments).or(Some((name, arguments)))
    }
}

#[async_trait]
impl Tool for McpGatewayTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn get_spec(&self) -> ToolSpec {
        let (server, tools) = (&self.server, self.server.get_status().tools);
        let tool_summary = if tools.is_empty() {
            "the tools".to_owned()
        } else {
            format!("the {}", format_tool_names(server.prefix(), &tools))
        };
        let description = format!(
            "Reach {tool_summary} of the MCP server {}. `search` finds tools and their schemas; `tool` with `arguments` calls one.",
            server.name()
        );
        build_spec::<GatewayArguments>(&self.name, &description)
    }

    async fn prepare_call(&self, arguments: Value, _: &ReadOnlyContext) -> Result<PreparedCall> {
        let GatewayArguments { search, call } = parse_arguments(arguments)?;
        if let Some((name, arguments)) = call.into_inner_call(self.server.prefix()) {
            return prepare_remote_call(&self.server, &name, arguments).await;
        }
        let (server, query) = (self.server.clone(), search.unwrap_or_default());
        Ok(PreparedCall::new(query.clone(), Vec::new(), |context, _| async move {
            let startup_result = context.cancel.run_until_cancelled(server.wait_for_startup()).await;
            let status = startup_result.context("The call was stopped.")??;
            let search_result = search_tools(server.prefix(), &status.tools, &query);
            let instructions = status
                .instructions
                .map(|text| format!("\n\nThe server says: {}", truncate_first_line(&text.replace('\n', " "), 2000)));
            Ok(truncate_and_spill(search_result + &instructions.unwrap_or_default(), &context).into())
        }))
    }
}

/// The best matches in full, and the other matches by name.
fn search_tools(prefix: &str, tools: &[RemoteTool], query: &str) -> String {
    let query = query.to_lowercase();
    let words: Vec<_> = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let score = |tool: &RemoteTool| {
        let (tool_name, description) = (tool.name.to_lowercase(), tool.spec.description.to_lowercase());
        let count_matches = |text: &str| words.iter().filter(|word| text.contains(**word)).count();
        100 * usize::from(tool_name == query) + 3 * count_matches(&tool_name) + count_matches(&description)
    };
    let mut matches: Vec<_> = tools.iter().filter(|tool| words.is_empty() || score(tool) > 0).collect();
    matches.sort_by_cached_key(|tool| Reverse(score(tool)));
    let tool_name = |tool: &&RemoteTool| tool.spec.name[prefix.len()..].to_owned();
    let join_names = |tools: &[&RemoteTool]| tools.iter().map(tool_name).collect::<Vec<_>>().join(", ");
    if matches.is_empty() {
        return format!("No tool matches. The tools are: {}", join_names(&Vec::from_iter(tools)));
    }
    let (best_matches, other_matches) = matches.split_at(matches.len().min(MAX_DETAILED_MATCHES));
    let details = best_matches
        .iter()
        .map(|tool| format!("{}: {}\nArguments: {}", tool_name(tool), tool.spec.description, tool.spec.parameters));
    let remainder_note = (!other_matches.is_empty())
        .then(|| format!("Search by name for the schemas of: {}", join_names(other_matches)));
    details.chain(remainder_note).collect::<Vec<_>>().join("\n\n")
}

async fn prepare_remote_call(server: &McpServerHandle, name: &str, arguments: Value) -> Result<PreparedCall> {
    let status = server.wait_for_startup().await?;
    let Some(tool) = status.tools.iter().find(|tool| tool.spec.name == name) else {
        bail!(
            "There is no tool called {name:?}. Search that server's tools with {}{GATEWAY_TOOL_NAME}.",
            server.prefix()
        );
    };
    let arguments: Map<String, Value> = parse_arguments(arguments)?;
    let title = truncate_first_line(&format!("{} {}", tool.name, json!(arguments)), 200);
    let preview = ToolResultDisplay::Text(serde_json::to_string_pretty(&arguments)?);
    // The server's read-only hint is untrusted, so the permission engine evaluates every call.
    let effect = ToolEffect::Mcp { server: server.name().to_owned(), tool: tool.name.clone() };
    let (server, tool) = (server.clone(), tool.name.clone());
    let prepared_call = PreparedCall::new(title, vec![effect], |context, _| async move {
        let server = server.into_server(&context);
        let result = context.cancel.run_until_cancelled(server.call_tool(&tool, arguments)).await;
        let result = result.context("The call was stopped, and its outcome is unknown.")??;
        run_blocking(&context, |context| Ok(convert_result(result, &context))).await
    });
    Ok(prepared_call.with_preview(preview))
}

fn convert_result(result: CallToolResult, context: &ToolContext) -> ToolOutput {
    let mut images = Vec::new();
    let describe_block = |block| match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::Image(image_content) if context.accepts_images && images.len() < MAX_IMAGES => {
            let decode_result = decode_image(&image_content.data).map(|image| images.push(image));
            decode_result.map_or_else(|error| format!("[An image was left out: {error}]"), |()| "[An image]".to_owned())
        }
        ContentBlock::Resource(embedded_resource) => match embedded_resource.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("{uri}:\n{text}"),
            _ => "[A binary resource was left out]".to_owned(),
        },
        ContentBlock::ResourceLink(link) => format!("[{}]({})", link.name, link.uri),
        _ => "[An image or sound was left out]".to_owned(),
    };
    let mut text = result.content.into_iter().map(describe_block).collect::<Vec<_>>().join("\n");
    if text.trim().is_empty() {
        text =
            result.structured_content.map_or_else(|| "The tool returned nothing.".to_owned(), |data| data.to_string());
    }
    let outcome = if result.is_error == Some(true) { ToolOutcome::Failed } else { ToolOutcome::Done };
    ToolOutput { images, outcome, ..truncate_and_spill(text, context).into() }
}

fn decode_image(base64: &str) -> Result<EncodedImage> {
    image::from_bytes(&STANDARD.decode(base64)?)
}
