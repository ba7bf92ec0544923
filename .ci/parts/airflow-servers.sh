# Airflow 3 serving an Astro project in standalone mode, and Airflow 2 serving a plain project. Both hold the Dags in
# tests/real/airflow_dags. `airflow standalone` is avoided, since it opens log servers on every interface.
[ -n "${OTTO_TEST_AIRFLOW3_VENV:-}" ] || source .ci/parts/airflow-envs.sh
install_debian_packages openssl

# create_airflow_project MAJOR HOME: creates $RUN_DIRECTORY/airflowMAJOR with its Airflow home at HOME, and sets
# `airflow` to the command that runs Airflow there. Standard input holds the version-specific settings.
create_airflow_project() {
    local project=$RUN_DIRECTORY/airflow$1 venv=$OTTO_PARTS/af$1
    mkdir -p "$project/$2"
    cp -r tests/real/airflow_dags "$project/dags"
    # Airflow asks this host for the logs of a running task.
    printf 'def name():\n    return "127.0.0.1"\n' >"$project/loopback.py"
    cat - >"$project/$2/airflow.cfg" <<END
$(cat)
[core]
dags_folder = $project/dags
load_examples = False
dagbag_import_timeout = 120
parallelism = 2
hostname_callable = loopback.name
min_serialized_dag_update_interval = 0
execution_api_server_url = http://127.0.0.1:$port/execution/
[logging]
worker_log_server_port = $(find_free_port)
END
    airflow=(env -i -C "$project" HOME="$project" PATH="$venv/bin:/usr/bin:/bin" PYTHONPATH="$project:$project/dags"
        AIRFLOW_HOME="$project/$2" nice "$venv/bin/airflow")
    "${airflow[@]}" db migrate >"$RUN_DIRECTORY/airflow$1-migrate.log" 2>&1 ||
        { cat "$RUN_DIRECTORY/airflow$1-migrate.log" >&2 && false; }
}

# is_healthy URL COMPONENT: whether Airflow's health endpoint at URL reports COMPONENT as healthy.
is_healthy() {
    python3 -c 'import json, sys, urllib.request as u
opener = u.build_opener(u.ProxyHandler({}))
sys.exit(json.load(opener.open(sys.argv[1], timeout=10))[sys.argv[2]]["status"] != "healthy")' "$@"
}

if [[ ${AIRFLOW_MAJORS:-3 2} == *3* ]]; then
    port=$(find_free_port)
    create_airflow_project 3 .astro/standalone <<END
[api]
host = 127.0.0.1
port = $port
base_url = http://127.0.0.1:$port
secret_key = for-tests-only
[api_auth]
jwt_secret = $(printf 'for-tests-only-%.0s' {1..5})
[dag_processor]
min_file_process_interval = 3600
parsing_processes = 1
refresh_interval = 30
END
    printf 'project:\n  name: shop\ndev:\n  mode: standalone\napi-server:\n  port: %s\n' "$port" \
        >"$RUN_DIRECTORY/airflow3/.astro/config.yaml"
    start_server airflow3-api "${airflow[@]}" api-server
    start_server airflow3-scheduler "${airflow[@]}" scheduler --skip-serve-logs
    start_server airflow3-processor "${airflow[@]}" dag-processor
    export OTTO_TEST_AIRFLOW3_PROJECT=$RUN_DIRECTORY/airflow3 OTTO_TEST_AIRFLOW3_URL=http://127.0.0.1:$port
    wait_until airflow3-scheduler is_healthy "$OTTO_TEST_AIRFLOW3_URL/api/v2/monitor/health" scheduler
    wait_until airflow3-processor is_healthy "$OTTO_TEST_AIRFLOW3_URL/api/v2/monitor/health" dag_processor
fi

if [[ ${AIRFLOW_MAJORS:-3 2} == *2* ]]; then
    port=$(find_free_port)
    create_airflow_project 2 . <<END
[webserver]
web_server_host = 127.0.0.1
web_server_port = $port
workers = 1
secret_key = for-tests-only
worker_refresh_batch_size = 0
[api]
auth_backends = airflow.api.auth.backend.basic_auth,airflow.api.auth.backend.session
[scheduler]
min_file_process_interval = 3600
END
    echo test-admin >"$RUN_DIRECTORY/airflow2/standalone_admin_password.txt"
    "${airflow[@]}" users create -u admin -p test-admin -r Admin -f a -l a -e a@example.invalid >/dev/null 2>&1
    start_server airflow2-web "${airflow[@]}" webserver
    start_server airflow2-scheduler "${airflow[@]}" scheduler --skip-serve-logs
    export OTTO_TEST_AIRFLOW2_PROJECT=$RUN_DIRECTORY/airflow2 OTTO_TEST_AIRFLOW2_URL=http://127.0.0.1:$port
    wait_until airflow2-scheduler is_healthy "$OTTO_TEST_AIRFLOW2_URL/api/v1/health" scheduler
fi
