# bubblewrap, and virtualenvs with the tools that must work inside it.
install_debian_packages bubblewrap git gnupg
create_venv sandbox-tools pytest ruff python-dotenv
create_venv sandbox-managers --compile-bytecode poetry pre-commit uv pipx
create_venv sandbox-dbt --compile-bytecode 'dbt-core<1.12' dbt-duckdb dbt-postgres
export OTTO_TEST_TOOLS_VENV=$OTTO_PARTS/sandbox-tools OTTO_TEST_MANAGERS_VENV=$OTTO_PARTS/sandbox-managers
export OTTO_TEST_DBT_VENV=$OTTO_PARTS/sandbox-dbt
