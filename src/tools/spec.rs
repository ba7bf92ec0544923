//! A tool's arguments type defines both the schema that the model sees and how a call is parsed.

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::protocol::ToolSpec;

/// The JSON Schema keywords that every provider accepts, in output order.
const SUPPORTED_KEYWORDS: [&str; 6] = ["type", "description", "enum", "properties", "items", "required"];

/// The arguments of a tool that takes none.
#[derive(JsonSchema)]
pub(super) struct NoArguments {}

/// Builds the spec of a tool whose arguments are the struct `A`.
///
/// A doc comment on a field, or on a field's type, is sent to the model as that argument's description. Enum variants
/// must have no doc comment, since it turns `enum` into the unsupported `oneOf`.
pub fn build_spec<A: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    let mut generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut parameters = simplify_schema(A::json_schema(&mut generator).as_value());
    parameters.shift_remove("description");
    // Some providers require `properties` even if it is empty.
    parameters.entry("properties").or_insert_with(|| json!({}));
    ToolSpec { name: name.into(), description: description.into(), parameters: parameters.into() }
}

/// Keeps only `SUPPORTED_KEYWORDS`, and removes the `null` that an `Option` adds to `type` and `enum`.
fn simplify_schema(schema: &Value) -> Map<String, Value> {
    let simplify_keyword = |keyword: &str| {
        let value: Value = match (keyword, schema.get(keyword)?) {
            ("type", Value::Array(types)) => types.iter().find(|type_name| *type_name != "null")?.clone(),
            ("enum", Value::Array(variants)) => variants.iter().filter(|variant| !variant.is_null()).cloned().collect(),
            ("properties", Value::Object(properties)) => {
                properties.iter().map(|(name, property)| (name, simplify_schema(property))).collect()
            }
            ("items", items) => simplify_schema(items).into(),
            (_, value) => value.clone(),
        };
        Some((keyword.to_owned(), value))
    };
    SUPPORTED_KEYWORDS.into_iter().filter_map(simplify_keyword).collect()
}

/// Deserializes a call's `arguments`. The error message is written for the model.
pub fn parse_arguments<A: DeserializeOwned>(arguments: Value) -> Result<A> {
    serde_json::from_value(arguments).map_err(|error| anyhow!("Wrong arguments: {error}. Follow the tool's schema."))
}
