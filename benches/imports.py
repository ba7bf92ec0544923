#!/usr/bin/env python3
"""Times the feedback after an edit to a Dag, beside a cold import of the same file.

Usage: OTTO_BIN=target/release/otto benches/imports.py VIRTUALENV..., each with Airflow 2 or 3. It needs bubblewrap.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from turns import ToolCall, environment, time_calls

EDIT_COUNT = 15
DAG_SOURCE = """import pendulum
from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator

with DAG("orders", schedule="@daily", start_date=pendulum.datetime(2025, 1, 1), catchup=False):

    @task
    def extract(table):
        return table

    report = BashOperator(task_id="report", bash_command="echo done")
    for table in ("customers", "orders", "payments", "refunds"):
        extract.override(task_id=table)(table) >> report
# edit 0
"""
COLD_IMPORT = """
try:
    from airflow.dag_processing.dagbag import DagBag
except ImportError:
    from airflow.models.dagbag import DagBag
assert "orders" in DagBag("dags/orders.py").dags
"""


def measure_cold_import(home: Path, project: Path) -> float:
    start_time = time.monotonic()
    variables = environment(home) | {"AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    command = [str(project / ".venv/bin/python"), "-c", COLD_IMPORT]
    subprocess.run(command, cwd=project, env=variables, capture_output=True, check=True)
    return (time.monotonic() - start_time) * 1000


def build_edit_call(text: str, replacement: str) -> ToolCall:
    return ToolCall("edit", {"path": "dags/orders.py", "edits": [{"oldText": text, "newText": replacement}]})


def main() -> None:
    print(f"| Virtualenv | Cold import | First edit | Later edits | Times faster |\n| --- |{' ---: |' * 4}")
    for virtualenv in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as directory:
            home, project = Path(directory), Path(directory) / "project"
            (project / "dags").mkdir(parents=True)
            (project / "dags/orders.py").write_text(DAG_SOURCE)
            (project / ".venv").symlink_to(virtualenv.resolve())
            cold_milliseconds = statistics.median([measure_cold_import(home, project) for _ in range(4)][1:])
            edits = [build_edit_call(f"# edit {number}\n", f"# edit {number + 1}\n") for number in range(EDIT_COUNT)]
            # Only a real import can detect this error, which proves that the edits were imported.
            first_edit, *later_edits, failing_edit = time_calls(
                home, project, [*edits, build_edit_call("# edit", "int('no') #")]
            )
            if "ValueError" not in failing_edit.result:
                raise RuntimeError(f"the Dag was not imported: {failing_edit.result}")
            warm_milliseconds = statistics.median(call.milliseconds for call in later_edits)
            times = " | ".join(
                f"{milliseconds:,.0f} ms"
                for milliseconds in (cold_milliseconds, first_edit.milliseconds, warm_milliseconds)
            )
            print(f"| {virtualenv.name} | {times} | {cold_milliseconds / warm_milliseconds:.0f} |")


if __name__ == "__main__":
    main()
