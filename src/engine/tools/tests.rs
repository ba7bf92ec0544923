//! Tests of the schemas that the built-in tools derive from their argument types.

use std::sync::Arc;

use serde_json::{Value, json};

use super::ToolRegistry;
use crate::engine::prompt_config::PromptConfig;
use crate::engine::session::{ChatRecord, ChatSession};
use crate::engine::{EngineServices, InteractionMode};
use crate::policy::PermissionEngine;
use crate::process::SandboxAvailability;
use crate::protocol::ToolSpec;
use crate::settings::{ChatFlags, Settings};
use crate::store::{ChatState, ChatStore};
use crate::tools::Workspace;
use crate::vault::STORAGE_LIMIT;

/// Each tool's name, its properties in order, and its required properties.
const EXPECTED_SCHEMAS: [(&str, &str, &str); 20] = [
    ("read", "path offset limit skip", "path"),
    ("write", "path content", "path content"),
    ("edit", "path edits", "path edits"),
    ("bash", "command timeout background unsandboxed job stop", ""),
    ("grep", "pattern path glob", "pattern"),
    ("find", "pattern path", "pattern"),
    ("ls", "path", ""),
    ("project_map", "path", ""),
    ("locations", "", ""),
    ("mkdir", "path", "path"),
    ("delete", "path", "path"),
    ("versions", "path restore", "path"),
    ("af", "command", "command"),
    ("dags", "action name version package from fix task date count conf variables connections", "action"),
    ("webfetch", "url", "url"),
    ("skill", "name", "name"),
    ("remember", "note scope", "note"),
    ("ask_user", "question options multiple", "question options"),
    ("subagent", "task from", ""),
    ("worker", "id action question offset", "id action"),
];

/// Returns the specs of a new chat with the default settings.
async fn list_default_specs() -> Vec<ToolSpec> {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().canonicalize().unwrap();
    let project = root.join("project");
    std::fs::create_dir(&project).unwrap();
    let variables = [("HOME", root.join("home")), ("OTTO_HOME", root.join("state"))];
    let settings = Settings::load(ChatFlags::default(), variables.into_iter().collect(), project).unwrap();
    let workspace = Workspace::new(settings.clone()).unwrap();
    let (workspace_roots, sandbox_availability) =
        (workspace.workspace_roots.clone(), SandboxAvailability::probe_lazily(settings.clone()));
    let permission_engine =
        PermissionEngine::open(settings.clone(), workspace_roots, None, STORAGE_LIMIT, sandbox_availability).unwrap();
    let store = ChatStore::open_in_memory(&settings).unwrap();
    let services = EngineServices { permission_engine: Arc::new(permission_engine), workspace, store };
    let record = ChatRecord { id: "chat".into(), title: None, state: ChatState::default(), lock: None };
    let (event_sender, _events) = tokio::sync::mpsc::unbounded_channel();
    let prompt_config = PromptConfig::load(&settings).unwrap();
    let session =
        ChatSession::new(services, prompt_config, InteractionMode::Interactive, event_sender, record, None).unwrap();
    ToolRegistry::for_chat(&session).list_specs().await
}

/// Appends `schema` and each of its nested schemas to `subschemas`, with their dotted paths.
fn collect_subschemas<'a>(path: String, schema: &'a Value, subschemas: &mut Vec<(String, &'a Value)>) {
    subschemas.push((path.clone(), schema));
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        collect_subschemas(format!("{path}.{name}"), property, subschemas);
    }
    if let Some(items) = schema.get("items") {
        collect_subschemas(format!("{path}[]"), items, subschemas);
    }
}

fn list_subschemas(specs: &[ToolSpec]) -> Vec<(String, &Value)> {
    let mut subschemas = Vec::new();
    for spec in specs {
        collect_subschemas(spec.name.clone(), &spec.parameters, &mut subschemas);
    }
    subschemas
}

/// Returns an object from the path of each subschema that has `keyword` to that keyword's value.
fn collect_keyword(specs: &[ToolSpec], keyword: &str) -> Value {
    list_subschemas(specs).into_iter().filter_map(|(path, schema)| Some((path, schema.get(keyword)?.clone()))).collect()
}

#[tokio::test]
async fn schemas_have_the_expected_properties_and_required_lists() {
    let specs = list_default_specs().await;
    assert_eq!(specs.len(), EXPECTED_SCHEMAS.len());
    for (spec, (name, expected_properties, expected_required)) in specs.iter().zip(EXPECTED_SCHEMAS) {
        let properties: Vec<_> = spec.parameters["properties"].as_object().unwrap().keys().cloned().collect();
        let required: Vec<_> =
            spec.parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        assert_eq!(spec.name, name);
        assert_eq!(properties.join(" "), expected_properties, "properties of {name}");
        assert_eq!(required.join(" "), expected_required, "required properties of {name}");
    }
}

#[tokio::test]
async fn edit_items_require_old_text_and_new_text() {
    let specs = list_default_specs().await;
    let expected_items = json!({
        "type": "object",
        "properties": {"oldText": {"type": "string"}, "newText": {"type": "string"}},
        "required": ["oldText", "newText"],
    });
    assert_eq!(collect_keyword(&specs, "items")["edit.edits"], expected_items);
}

#[tokio::test]
async fn schemas_use_one_type_and_only_portable_keywords() {
    let specs = list_default_specs().await;
    for (path, schema) in list_subschemas(&specs) {
        assert!(schema["type"].is_string(), "{path} must have exactly one type: {schema}");
        for keyword in schema.as_object().unwrap().keys() {
            let is_portable = ["type", "description", "enum", "properties", "items", "required"].contains(&&**keyword);
            assert!(is_portable, "{path} has the keyword {keyword}");
        }
    }
}

#[tokio::test]
async fn enum_arguments_list_their_variants() {
    let expected_enums = json!({
        "dags.action": ["check", "lookup", "upgrade", "graph", "schedule", "test"],
        "remember.scope": ["user", "team", "project"],
        "worker.action": ["result", "ask", "cancel"],
    });
    assert_eq!(collect_keyword(&list_default_specs().await, "enum"), expected_enums);
}

/// Fails if a doc comment that was meant for developers becomes a description.
#[tokio::test]
async fn only_the_expected_arguments_have_descriptions() {
    let expected_descriptions = json!({
        "read.offset": "First line, from 1; negative counts from the end",
        "read.limit": "Lines",
        "read.skip": "Bytes, within a long line",
        "versions.restore": "A listed id, or latest",
        "dags.name": "Path, symbol or Dag id",
    });
    assert_eq!(collect_keyword(&list_default_specs().await, "description"), expected_descriptions);
}
