//! Which model is chosen, and where keys go.

use otto::model::{self, ModelEndpoint};
use otto::protocol::ModelRef;
use otto::settings::ChatFlags;
use serde_json::json;

use crate::support::model::{FakeModel, ModelStep, TestWireFormat};
use crate::support::scratch::ScratchEnvironment;

fn create_scratch_with_env(variables: &[(&str, &str)]) -> ScratchEnvironment {
    variables.iter().fold(ScratchEnvironment::new(), |scratch, (name, value)| scratch.with_env(name, *value))
}

fn choose_model(scratch: &ScratchEnvironment, last_model: Option<(&str, &str)>) -> String {
    let last_model = last_model.map(|(provider, id)| ModelRef { provider: provider.into(), id: id.into() });
    match model::select_model(&scratch.load_settings(ChatFlags::default()), last_model.as_ref()) {
        Ok(model) => model.map_or("none".to_owned(), |model| model.to_string()),
        Err(error) => error.to_string(),
    }
}

#[test]
fn variables_choose_the_model() {
    let (anthropic, openai, openrouter) =
        (("ANTHROPIC_API_KEY", "a"), ("OPENAI_API_KEY", "o"), ("OPENROUTER_API_KEY", "r"));
    for (variables, expected) in [
        (&[][..], "none"),
        (&[("OPENAI_API_KEY", " ")], "none"),
        (&[openai, anthropic], "anthropic/claude-opus-5-6"),
        (&[("GEMINI_API_KEY", "g")], "gemini/gemini-4-neon"),
        (&[openai, anthropic, ("OTTO_PROVIDER", "Astronomer-OpenAI")], "openai/gpt-6.2-sol"),
        (&[openai, anthropic, ("OTTO_MODEL", "gpt-5.4")], "openai/gpt-5.4"),
        (&[anthropic, ("OTTO_MODEL", "gpt-5.4")], "openai/gpt-5.4"),
        (&[anthropic, ("OTTO_MODEL", "ollama/qwen3.5:9b")], "ollama/qwen3.5:9b"),
        (&[openrouter, ("OTTO_MODEL", "anthropic/claude-x")], "openrouter/anthropic/claude-x"),
        (&[anthropic, ("OTTO_BASE_URL", "http://llm.invalid"), ("OTTO_MODEL", "m")], "openai-compatible/m"),
        (&[("OTTO_PROVIDER", "ollama")], "no model is named for ollama"),
        (&[("OTTO_PROVIDER", "local")], "local/unsloth/Qwen"),
        (&[("OTTO_PROVIDER", "antropic")], "\"antropic\" is not a provider. Use one of: anthropic,"),
    ] {
        let actual = choose_model(&create_scratch_with_env(variables), None);
        assert!(actual.starts_with(expected), "{variables:?}: {actual}");
    }
}

#[test]
fn precedence_is_last_choice_then_files_then_setup_then_environment_key() {
    let scratch = create_scratch_with_env(&[("ANTHROPIC_API_KEY", "a")]);
    ModelEndpoint::from_compatible_url("http://llm.invalid")
        .unwrap()
        .save_as_default(&scratch.load_settings(ChatFlags::default()), "saved")
        .unwrap();
    assert_eq!(choose_model(&scratch, Some(("openai", "has-no-key"))), "openai-compatible/saved");
    let settings_json = json!({"defaultProvider": "astronomer-anthropic", "defaultModel": "claude-sonnet-5-5"});
    scratch.write(scratch.home.join(".astro/otto/settings.json"), settings_json.to_string());
    assert_eq!(choose_model(&scratch, None), "anthropic/claude-sonnet-5-5");
    assert_eq!(choose_model(&scratch, Some(("ollama", "last"))), "ollama/last");
}

#[test]
fn a_repository_cannot_start_a_download_unless_trusted() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".astro/otto/settings.json", json!({"defaultModel": "local/stranger/weights"}).to_string());
    assert_eq!(choose_model(&scratch, None), "none");
    assert_eq!(choose_model(&scratch.with_env("OTTO_TRUST_PROJECT", "1"), None), "local/stranger/weights");
}

#[test]
fn environment_key_is_sent_to_its_own_provider() {
    let server = FakeModel::new(vec![ModelStep::text("Hi"); 2]);
    let url = server.url();
    create_scratch_with_env(&[("ANTHROPIC_API_KEY", "found\n"), ("ANTHROPIC_BASE_URL", url.trim_end_matches("/v1"))])
        .run_otto(&["Hi"])
        .expect_success();
    create_scratch_with_env(&[("OPENAI_API_KEY", "found"), ("OPENAI_BASE_URL", &url)])
        .run_otto(&["Hi"])
        .expect_success();
    assert_eq!(
        [&server.wait_for_turn(0).path, &server.wait_for_turn(0).headers["x-api-key"]],
        ["/v1/messages", "found"]
    );
    assert_eq!(server.wait_for_turn(1).headers["authorization"], "Bearer found");
}

#[test]
fn no_environment_or_saved_key_is_sent_to_another_address() {
    let names = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "ASTRO_TOKEN"];
    let server = FakeModel::from_handler(|_| ModelStep::text("Hi"));
    for provider in ["anthropic", "openai", "gemini", "openrouter", "ollama", "local", "openai-compatible"] {
        let scratch = create_scratch_with_env(&names.map(|name| (name, "sk-planted")));
        let saved_endpoint = ModelEndpoint::from_compatible_url("http://llm.invalid").unwrap().with_key("sk-planted");
        saved_endpoint.save_as_default(&scratch.load_settings(ChatFlags::default()), "m").unwrap();
        let scratch = scratch.with_model(&server.url()).with_env("OTTO_API_KEY", "");
        scratch.with_env("OTTO_PROVIDER", provider).run_otto(&["Hi"]).expect_success();
    }
    assert_eq!(server.list_turns().len(), 7);
    assert!(server.list_requests().iter().all(|request| !format!("{request:?}").contains("sk-planted")));
}

#[test]
fn variables_apply_only_to_the_provider_that_they_name() {
    let (configured_server, ollama_server) = (FakeModel::new([]), FakeModel::new([ModelStep::text("Hi")]));
    let scratch = configured_server
        .create_scratch(TestWireFormat::Chat)
        .with_env("OLLAMA_HOST", ollama_server.url().replace("http://", ""));
    scratch.run_otto(&["--provider", "ollama", "Hi"]).expect_success();
    assert!(
        configured_server.connection_count() == 0
            && !ollama_server.wait_for_turn(0).headers.contains_key("authorization")
    );
}

#[test]
fn missing_key_is_a_configuration_error() {
    let output = create_scratch_with_env(&[("OTTO_PROVIDER", "openai")]).run_otto(&["Hi"]);
    assert!(output.exit_code == Some(2) && output.stderr.contains("Set OPENAI_API_KEY"), "{output:?}");
}

#[test]
fn loopback_skips_the_proxy_and_other_hosts_use_it() {
    let (server, proxy) = (FakeModel::new([ModelStep::text("Direct")]), FakeModel::new([ModelStep::text("Proxied")]));
    let scratch =
        server.create_scratch(TestWireFormat::Chat).with_env("HTTP_PROXY", proxy.url().trim_end_matches("/v1"));
    assert_eq!(scratch.run_otto(&["Hi"]).expect_success(), "Direct\n");
    assert_eq!(scratch.with_model("http://llm.invalid/v1").run_otto(&["Hi"]).expect_success(), "Proxied\n");
}

#[test]
fn the_list_holds_the_chat_models_of_every_provider_that_answers() {
    let entries =
        json!([{"id": "models/big"}, {"id": "text-embedding-3"}, {"id": "plain", "supported_parameters": []}]);
    let server = FakeModel::new([]).with_get_response("/v1/models", json!({"data": entries}));
    let authenticated_server = FakeModel::new([]).with_api_key("right");
    let scratch =
        create_scratch_with_env(&[("OPENAI_API_KEY", "wrong"), ("OPENAI_BASE_URL", &authenticated_server.url())]);
    assert!(scratch.run_otto(&["--list-models"]).stderr.contains("401: invalid key. Check OPENAI_API_KEY"));
    assert_eq!(
        scratch.with_model(&server.url()).run_otto(&["--list-models"]).expect_success(),
        "openai-compatible/big\n"
    );
    assert!(ScratchEnvironment::new().run_otto(&["--list-models"]).stderr.contains("no provider is set up"));
}
