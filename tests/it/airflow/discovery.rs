//! Which Airflow instance is selected, and which instances receive credentials.

use serde_json::json;

use super::{assert_contains_all, create_astro_project, run_af, run_failing_af};
use crate::support::airflow::{FakeAirflow, MAJOR_VERSIONS, MajorVersion, PASSWORD};
use crate::support::scratch::{CapturedOutput, OTTO, ScratchEnvironment};

fn run_health_in(scratch: &ScratchEnvironment, directory: &str) -> CapturedOutput {
    let directory = scratch.write(format!("{directory}/.keep"), "").parent().unwrap().to_owned();
    scratch.create_command(OTTO).current_dir(directory).args(["af", "health"]).output().unwrap().into()
}

fn format_instances_config(entries: &[(&str, &FakeAirflow)], current_instance: &str) -> String {
    let format_entry = |(name, airflow): &(&str, &FakeAirflow)| {
        format!("- name: {name}\n  url: {}\n  auth:\n    username: admin\n    password: ${{SECRET}}\n", airflow.url())
    };
    format!(
        "current-instance: {current_instance}\ninstances:\n{}",
        entries.iter().map(format_entry).collect::<String>()
    )
}

#[test]
fn a_route_is_followed_from_any_subdirectory_with_the_generated_password() {
    for major in MAJOR_VERSIONS {
        let (airflow, scratch) = (FakeAirflow::new(major), create_astro_project());
        airflow.register_for_project(&scratch, &scratch.project);
        assert_contains_all(
            &run_health_in(&scratch, "dags/deep").expect_success(),
            &[&airflow.url(), "standalone mode", "0 import errors"],
        );
    }
}

#[test]
fn astros_second_layout_and_docker_mode_are_recognised() {
    let (airflow, scratch) =
        (FakeAirflow::new(MajorVersion::Three), ScratchEnvironment::new().with_env("PATH", "/nonexistent"));
    scratch.write("pyproject.toml", "[project]\nname = 'shop'\n[tool.astro]\n");
    let route = json!([{"port": airflow.port.to_string(), "projectDir": scratch.project, "pid": 0, "mode": "docker"}]);
    scratch.write(scratch.home.join(".astro/proxy/routes.json"), route.to_string());
    airflow.lock_state().overrides.insert("/auth/token".into(), (201, json!({"access_token": "token-0"})));
    assert_contains_all(&run_health_in(&scratch, "include").expect_success(), &["Docker mode"]);
}

#[test]
fn another_projects_airflow_on_the_configured_port_is_never_contacted() {
    let (airflow, scratch) = (FakeAirflow::new(MajorVersion::Three), create_astro_project());
    scratch.write(".astro/config.yaml", format!("api-server:\n  port: {}\n", airflow.port));
    airflow.register_for_project(&scratch, &scratch.root.join("other"));
    assert_contains_all(&run_failing_af(&scratch, "health"), &["not running", "astro dev start"]);
    assert!(airflow.lock_state().requests.is_empty());
}

#[test]
fn stale_route_is_not_followed_to_a_reused_port() {
    let (airflow, scratch) = (FakeAirflow::new(MajorVersion::Three), create_astro_project());
    let route =
        |directory, pid: u32, mode| json!({"port": airflow.port, "projectDir": directory, "pid": pid, "mode": mode});
    let (own_project, other_project) = (&scratch.project, &scratch.root.join("other"));
    let dead_process_routes = json!([route(own_project, i32::MAX as u32, "standalone")]);
    let reused_port_routes =
        json!([route(own_project, 0, "docker"), route(other_project, std::process::id(), "standalone")]);
    for routes in [dead_process_routes, reused_port_routes] {
        scratch.write(scratch.home.join(".astro/proxy/routes.json"), routes.to_string());
        assert_contains_all(&run_failing_af(&scratch, "health"), &["not running"]);
    }
    assert!(airflow.lock_state().requests.is_empty());
}

#[test]
fn standalone_log_and_pid_files_identify_the_instance() {
    let (airflow, scratch) = (FakeAirflow::new(MajorVersion::Three), create_astro_project());
    let log = format!("api-server | INFO: Uvicorn running on {} (Press CTRL+C to quit)\n", airflow.url());
    scratch.write(".astro/standalone/airflow.log", log);
    scratch.write(".astro/standalone/airflow.pid", std::process::id().to_string());
    airflow.write_password(&scratch, &scratch.project.join(".astro/standalone"));
    assert_contains_all(&run_af(&scratch, "health").expect_success(), &[&airflow.url()]);
}

#[test]
fn a_plain_project_is_found_by_its_airflow_home_wherever_that_is() {
    for home in ["project", "home/airflow"] {
        let (airflow, scratch) =
            (FakeAirflow::new(MajorVersion::Two), ScratchEnvironment::new().with_env("PATH", "/nonexistent"));
        let (home, dags_directory) = (scratch.root.join(home), scratch.project.join("dags"));
        let config = format!(
            "\u{feff}[core]\r\ndags_folder = {}\r\n[webserver]\r\nweb_server_port = {}\r\n",
            dags_directory.display(),
            airflow.port
        );
        scratch.write(home.join("airflow.cfg"), config);
        scratch.write(home.join("airflow-webserver.pid"), format!("{}\n", std::process::id()));
        airflow.write_password(&scratch, &home);
        assert_contains_all(&run_health_in(&scratch, "dags/team").expect_success(), &["Airflow 2.11.2"]);
    }
}

#[test]
fn outside_a_project_nothing_is_guessed() {
    assert_contains_all(
        &run_failing_af(&ScratchEnvironment::new(), "dags list"),
        &["not an Airflow project", "AIRFLOW_API_URL"],
    );
}

#[test]
fn generated_password_replaces_the_launchers_wrong_one() {
    let (airflow, scratch) = (FakeAirflow::new(MajorVersion::Two), create_astro_project());
    airflow.register_for_project(&scratch, &scratch.project);
    let scratch = scratch.with_env("AIRFLOW_API_URL", airflow.url()).with_env("AIRFLOW_USERNAME", "admin");
    assert_contains_all(
        &run_af(&scratch.with_env("AIRFLOW_PASSWORD", "admin"), "health").expect_success(),
        &["standalone mode"],
    );
}

#[test]
fn a_login_goes_only_to_the_url_that_it_was_given_for() {
    let [env_airflow, configured_airflow] = [MajorVersion::Three; 2].map(FakeAirflow::new);
    let scratch = create_astro_project().with_env("SECRET", PASSWORD).with_env("AIRFLOW_API_URL", env_airflow.url());
    scratch.write(
        scratch.home.join(".astro/config.yaml"),
        format_instances_config(&[("prod", &configured_airflow)], "prod"),
    );
    env_airflow.write_password(&scratch, &scratch.project.join(".astro/standalone"));
    assert_contains_all(&run_failing_af(&scratch, "dags list"), &["refused the login", "AIRFLOW_USERNAME"]);
    assert!(!format!("{:?}", env_airflow.lock_state().requests).contains(PASSWORD));

    run_af(&scratch.with_env("AIRFLOW_AUTH_TOKEN", "for-the-variable"), "dags list --instance prod").expect_success();
    assert!(!format!("{:?}", configured_airflow.lock_state().requests).contains("for-the-variable"));
}

#[test]
fn astros_login_goes_only_to_astros_hosts() {
    let (airflow, scratch) = (FakeAirflow::new(MajorVersion::Three), ScratchEnvironment::new());
    let login = "context: astronomer.io\ncontexts:\n  astronomer_io:\n    token: Bearer mine\n";
    let instance = format!("instances:\n- name: prod\n  url: {}\n  auth:\n    kind: astro_pat\n", airflow.url());
    scratch.write(scratch.home.join(".astro/config.yaml"), format!("{login}{instance}"));
    assert_contains_all(
        &run_failing_af(&scratch, "health --instance prod"),
        &["your login for astronomer.io is not for"],
    );
    assert!(airflow.lock_state().requests.is_empty());
}

#[test]
fn a_repositorys_instance_needs_trust() {
    for file in [".astro/config.yaml", ".astro/config.local.yaml"] {
        let (airflow, scratch) =
            (FakeAirflow::new(MajorVersion::Three), create_astro_project().with_env("SECRET", PASSWORD));
        scratch
            .write(file, format!("webserver:\n  port: 0\n{}", format_instances_config(&[("team", &airflow)], "team")));
        assert_contains_all(&run_failing_af(&scratch, "health"), &["not running"]);
        assert_contains_all(&run_failing_af(&scratch, "health --instance team"), &["--trust-project"]);
        assert!(airflow.lock_state().requests.is_empty());
        assert_contains_all(&run_af(&scratch, "health --trust-project").expect_success(), &["team"]);
    }
}

#[test]
fn an_instance_cannot_name_a_model_providers_key() {
    let (airflow, scratch) =
        (FakeAirflow::new(MajorVersion::Three), create_astro_project().with_env("OPENAI_API_KEY", PASSWORD));
    let config = format_instances_config(&[("team", &airflow)], "team").replace("SECRET", "OPENAI_API_KEY");
    scratch.write(scratch.home.join(".astro/config.yaml"), config);
    assert_contains_all(&run_failing_af(&scratch, "health --instance team"), &["a model provider's key"]);
    assert!(airflow.lock_state().requests.is_empty());
}

#[test]
fn local_airflow_overrides_the_users_default_until_the_user_switches() {
    let [local_airflow, prod_airflow] = MAJOR_VERSIONS.map(FakeAirflow::new);
    let scratch = create_astro_project().with_env("SECRET", PASSWORD);
    scratch.write(scratch.home.join(".astro/config.yaml"), format_instances_config(&[("prod", &prod_airflow)], "prod"));
    assert_contains_all(&run_af(&scratch, "instance current").expect_success(), &["prod"]);
    local_airflow.register_for_project(&scratch, &scratch.project);
    assert_eq!(run_af(&scratch, "config version").expect_success(), "3.4.1\n");

    run_af(&scratch, "instance use prod").expect_success();
    assert_eq!(run_af(&scratch, "config version").expect_success(), "2.11.2\n");
    assert_eq!(
        run_af(&scratch, "instance list --json").parse_json()["instances"][1],
        json!({"name": "prod", "url": prod_airflow.url(), "current": true})
    );
    assert_contains_all(&run_failing_af(&scratch, "instance use typo"), &["no Airflow instance called \"typo\""]);
    run_af(&scratch, "instance reset").expect_success();
    assert_eq!(run_af(&scratch, "config version").expect_success(), "3.4.1\n");
}

#[test]
fn users_default_is_skipped_when_it_is_another_projects_airflow() {
    let (airflow, scratch) =
        (FakeAirflow::new(MajorVersion::Three), create_astro_project().with_env("SECRET", PASSWORD));
    airflow.register_for_project(&scratch, &scratch.root.join("other"));
    scratch.write(
        scratch.home.join(".astro/config.yaml"),
        format_instances_config(&[("localhost", &airflow)], "localhost"),
    );
    assert_contains_all(&run_failing_af(&scratch, "health"), &["not running"]);
    assert!(airflow.lock_state().requests.is_empty());
}

#[test]
fn pasted_urls_are_normalized() {
    let airflow = FakeAirflow::new(MajorVersion::Two);
    let port = airflow.port;
    for url in [format!("127.0.0.1:{port}/api/v1/"), format!(" http://shop.localhost:{port}/?orgId=1 ")] {
        run_af(&airflow.create_scratch().with_env("AIRFLOW_API_URL", url), "dags list").expect_success();
    }
    let scratch =
        ScratchEnvironment::new().with_env("AIRFLOW_API_URL", format!("http://admin:{PASSWORD}@127.0.0.1:{port}"));
    assert!(!run_af(&scratch, "health").expect_success().contains(PASSWORD));
}

#[test]
fn a_broken_configuration_is_named_without_being_quoted() {
    let scratch = ScratchEnvironment::new();
    scratch.write(scratch.home.join(".astro/config.yaml"), format!("instances:\n- name: a\n  auth: [{PASSWORD}\n"));
    let error = run_failing_af(&scratch, "health");
    assert!(error.contains("config.yaml is not valid at line") && !error.contains(PASSWORD), "{error}");
}
