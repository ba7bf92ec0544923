//! A server's tools, under names and schemas that every provider accepts.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::protocol::ToolSpec;

/// The name, after a server's prefix, of the tool that searches and calls those that are not listed.
pub const GATEWAY_TOOL_NAME: &str = "use_tool";
const MAX_NAME_BYTES: usize = 64;
const MAX_SERVER_BYTES: usize = 32;
const MAX_DESCRIPTION_BYTES: usize = 2000;
const SCHEMA_COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

#[derive(Debug, PartialEq)]
pub struct RemoteTool {
    /// The server's own name for it.
    pub name: String,
    /// Holds the server's schema unmodified.
    pub spec: ToolSpec,
}

/// Returns `mcp__SERVER__`, with a hash in the name if `server` is not a valid prefix.
pub fn build_tool_prefix(server: &str) -> String {
    // With `__` inside it, one server's prefix could be the start of another's.
    let is_valid_prefix = is_valid_name(server, MAX_SERVER_BYTES) && !server.contains("__") && !server.ends_with('_');
    let name = if is_valid_prefix {
        server.to_owned()
    } else {
        append_name_hash(&server.replace('_', "-"), server, MAX_SERVER_BYTES)
    };
    format!("mcp__{name}__")
}

/// Assigns each tool a unique, valid name under `prefix`. Sorts by name, so that requests do not depend on the server's
/// order.
pub fn build_catalogue(prefix: &str, mut tools: Vec<rmcp::model::Tool>) -> Vec<RemoteTool> {
    tools.sort_by(|a, b| a.name.cmp(&b.name));
    tools.dedup_by(|a, b| a.name == b.name);
    let mut name_counts = HashMap::from([(GATEWAY_TOOL_NAME.to_owned(), 1)]);
    for tool in &tools {
        *name_counts.entry(sanitize_name(&tool.name, '_')).or_default() += 1;
    }
    let max_alias_bytes = MAX_NAME_BYTES - prefix.len();
    let convert_tool = |tool: rmcp::model::Tool| {
        let sanitized_name = sanitize_name(&tool.name, '_');
        let is_unambiguous =
            name_counts[&sanitized_name] == 1 || sanitized_name == tool.name && sanitized_name != GATEWAY_TOOL_NAME;
        let alias = if is_unambiguous && is_valid_name(&sanitized_name, max_alias_bytes) {
            sanitized_name
        } else {
            append_name_hash(&sanitized_name, &tool.name, max_alias_bytes)
        };
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name).trim();
        let spec = ToolSpec {
            name: format!("{prefix}{alias}"),
            description: description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)].to_owned(),
            parameters: Value::Object((*tool.input_schema).clone()),
        };
        RemoteTool { name: tool.name.into_owned(), spec }
    };
    tools.into_iter().map(convert_tool).collect()
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn is_valid_name(name: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&name.len()) && name.chars().all(is_name_character)
}

fn sanitize_name(name: &str, replacement: char) -> String {
    name.chars().map(|c| if is_name_character(c) { c } else { replacement }).collect()
}

/// Truncates `readable_name` and appends a hash of `original_name`, within `max_bytes`.
fn append_name_hash(readable_name: &str, original_name: &str, max_bytes: usize) -> String {
    const HASH_DIGITS: usize = 8;
    let truncated_name: String = sanitize_name(readable_name, '-').chars().take(max_bytes - HASH_DIGITS - 1).collect();
    format!("{truncated_name}-{}", &blake3::hash(original_name.as_bytes()).to_hex()[..HASH_DIGITS])
}

impl RemoteTool {
    /// Returns the spec for a request's tool list, or `None` if its schema would make a provider reject the request.
    pub fn to_provider_spec(&self) -> Option<ToolSpec> {
        let parameters = flatten_schema(self.spec.parameters.as_object()?);
        let is_valid_key = |key: &String| is_valid_name(&key.replace('.', "_"), MAX_NAME_BYTES);
        let is_valid_schema = parameters["properties"].as_object()?.keys().all(is_valid_key)
            && jsonschema::draft202012::meta::is_valid(&parameters);
        is_valid_schema.then(|| ToolSpec { parameters, ..self.spec.clone() })
    }
}

/// Providers require an object schema at the root, so root-level alternatives are merged into one object with all their
/// properties. The server still validates the arguments against its own schema.
fn flatten_schema(schema: &Map<String, Value>) -> Value {
    let root = Value::Object(schema.clone());
    let resolve_reference = |branch: &Value| {
        let target = branch["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        target.unwrap_or(branch).clone()
    };
    let branches = |key: &str| root[key].as_array().into_iter().flatten().map(resolve_reference).collect::<Vec<_>>();
    let mandatory_schemas = [vec![root.clone(), resolve_reference(&root)], branches("allOf")].concat();
    let mut properties = Map::new();
    for branch in [mandatory_schemas.clone(), branches("anyOf"), branches("oneOf")].concat() {
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            let merged_property = properties.entry(name).or_insert_with(|| property.clone());
            if merged_property != property {
                *merged_property = json!({"anyOf": [merged_property.take(), property]});
            }
        }
    }
    let required_names =
        mandatory_schemas.iter().flat_map(|branch| branch["required"].as_array().into_iter().flatten());
    let required_names: std::collections::BTreeSet<_> = required_names.filter_map(Value::as_str).collect();
    let mut flat_schema = schema.clone();
    flat_schema.retain(|key, _| {
        !SCHEMA_COMBINATORS.contains(&key.as_str())
            && !["$ref", "$schema", "not", "enum", "required"].contains(&key.as_str())
    });
    flat_schema.extend([("type".to_owned(), json!("object")), ("properties".to_owned(), properties.into())]);
    if !required_names.is_empty() {
        flat_schema.insert("required".to_owned(), json!(required_names));
    }
    flat_schema.into()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    fn build_tools(prefix: &str, names: &[&str], schema: &Value) -> Vec<RemoteTool> {
        let tool = |name| serde_json::from_value(json!({"name": name, "inputSchema": schema})).unwrap();
        build_catalogue(prefix, names.iter().map(tool).collect())
    }

    fn convert_schema(schema: Value) -> Option<Value> {
        build_tools("mcp__s__", &["t"], &schema)[0].to_provider_spec().map(|spec| spec.parameters)
    }

    #[test]
    fn valid_name_is_kept_on_collision() {
        let names: Vec<_> =
            build_tools("mcp__s__", &["a.b", "a_b", "c.d"], &json!({})).into_iter().map(|t| t.spec.name).collect();
        assert!(names[0].starts_with("mcp__s__a_b-"), "{names:?}");
        assert_eq!(names[1..], ["mcp__s__a_b", "mcp__s__c_d"]);
    }

    #[test]
    fn alternatives_at_the_root_become_one_object() {
        let schema = json!({
            "$defs": {"ById": {"properties": {"id": {"type": "integer"}, "by": {"const": "id"}}, "required": ["id"]}},
            "oneOf": [{"$ref": "#/$defs/ById"}, {"properties": {"by": {"const": "name"}}}],
            "allOf": [{"properties": {"dag": {"type": "string"}}, "required": ["dag"]}],
        });
        let flat_schema = convert_schema(schema).unwrap();
        assert!(SCHEMA_COMBINATORS.iter().all(|key| flat_schema.get(key).is_none()));
        assert_eq!((&flat_schema["type"], &flat_schema["required"]), (&json!("object"), &json!(["dag"])));
        assert_eq!(flat_schema["properties"]["id"], json!({"type": "integer"}));
        assert_eq!(flat_schema["properties"]["by"], json!({"anyOf": [{"const": "id"}, {"const": "name"}]}));
    }

    #[test]
    fn a_schema_that_providers_reject_is_not_listed() {
        assert_eq!(convert_schema(json!({})), Some(json!({"type": "object", "properties": {}})));
        assert_eq!(convert_schema(json!({"properties": {"a": {"type": "text"}}})), None);
        assert_eq!(convert_schema(json!({"properties": {"filter[name]": {}}})), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), ..Default::default() })]
        #[test]
        fn aliases_are_valid_and_distinct(
            server in "[ab_. é]{0,50}",
            names in prop::collection::hash_set("[a_./]{0,3}|x{60}[a.]{1,9}|use.tool", 1..20),
        ) {
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            let prefix = build_tool_prefix(&server);
            prop_assert_eq!(prefix.matches("__").count(), 2);
            let aliases: HashSet<_> = build_tools(&prefix, &names, &json!({})).into_iter().map(|tool| tool.spec.name).collect();
            prop_assert_eq!(aliases.len(), names.len());
            prop_assert!(aliases.iter().all(|alias| is_valid_name(alias, MAX_NAME_BYTES) && alias[prefix.len()..] != *GATEWAY_TOOL_NAME));
        }
    }
}
