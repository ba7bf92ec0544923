//! Classifies a raw request to Airflow's REST API, whether `af api` or an HTTP client sends it.

use super::arguments::ParsedArguments;
use super::catalogue::{ArgumentRole, CommandClass, CommandSwitch};
use super::words::ArgumentKind;

const SECRET_RESOURCES: [&str; 3] = ["variables", "connections", "config"];

/// The classes implied by the method and each endpoint in `parsed`.
pub fn classify_requests(parsed: &ParsedArguments) -> Vec<CommandClass> {
    let explicit_method = parsed
        .iter_by_role(ArgumentRole::Method)
        .last()
        .map(|method| method.text.trim_start_matches('=').to_uppercase());
    let method = explicit_method
        .unwrap_or_else(|| if parsed.has_switch(CommandSwitch::Posts) { "POST" } else { "GET" }.to_owned());
    let mut classes = Vec::new();
    for (role, word) in &parsed.role_arguments {
        let url = word.text.to_lowercase();
        let api_path = ["api/v1/", "api/v2/"].iter().find_map(|root| url.split_once(root)).map(|(_, rest)| rest);
        let endpoint = match role {
            ArgumentRole::Endpoint => api_path.unwrap_or(&url),
            ArgumentRole::Url if api_path.is_some() => api_path.unwrap_or_default(),
            _ => continue,
        };
        let path = endpoint.split('?').next().unwrap_or_default().trim_matches('/');
        let resource = path.split('/').next().unwrap_or_default();
        let is_obfuscated = word.kind != ArgumentKind::Literal || resource.contains(['%', '.']) || path.contains("..");
        let is_secret = SECRET_RESOURCES.contains(&resource) || is_obfuscated && *role == ArgumentRole::Endpoint;
        let is_clear_request = path
            .rsplit('/')
            .next()
            .is_some_and(|last_segment| last_segment.starts_with("clear") || last_segment.contains('%'));
        // A PATCH of a whole collection is Airflow 3's bulk request, which can delete.
        let is_bulk_request = is_secret && path == resource || path.ends_with("taskinstances");
        classes.extend(match method.as_str() {
            "GET" | "HEAD" => is_secret.then_some(CommandClass::Reveal),
            "PATCH" if is_bulk_request => Some(CommandClass::Destroy),
            "POST" | "PUT" | "PATCH" if !is_clear_request => {
                (*role == ArgumentRole::Endpoint).then_some(CommandClass::ChangeAirflow)
            }
            _ => Some(CommandClass::Destroy),
        });
    }
    classes
}
