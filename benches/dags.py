#!/usr/bin/env python3
"""Times a static check of 1,000 Dags, and the feedback after an edit against a cold import.

Usage: OTTO_BIN=target/release/otto benches/dags.py VIRTUALENV_WITH_AIRFLOW_3
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path

OTTO = str(Path(os.environ["OTTO_BIN"]).resolve())
EDIT_COUNT = 12
DAG_HEADER = """from datetime import datetime, timedelta
from airflow.sdk import DAG, task
from airflow.providers.standard.operators.bash import BashOperator
from include.common import DEFAULTS

with DAG("dag_NUMBER", start_date=datetime(2024, 1, 1), schedule="@daily", catchup=False, default_args=DEFAULTS):
"""
TASK_TEMPLATE = """
    @task(retries=2, execution_timeout=timedelta(minutes=5))
    def load_STEP(table: str, **context):
        rows = context["ti"].xcom_pull(task_ids="fetch_STEP") or []
        return {"table": table, "rows": len(rows), "run": context["run_id"]}

    BashOperator(task_id="fetch_STEP", bash_command="fetch --day {{ ds }} --part STEP") >> load_STEP("orders")
"""


def generate_dag(number: int) -> str:
    return DAG_HEADER.replace("NUMBER", str(number)) + "".join(
        TASK_TEMPLATE.replace("STEP", str(step)) for step in range(8)
    )


def time_command(command: Sequence[str], project: Path, env: dict[str, str]) -> tuple[float, float]:
    """Median wall and CPU seconds."""
    runs = []
    for _ in range(3):
        before, start = (resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter())
        subprocess.run(command, cwd=project, env=env, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        runs.append((time.perf_counter() - start, sum(after[:2]) - sum(before[:2])))
    return statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)


def measure_edit_seconds(project: Path, env: dict[str, str]) -> float:
    """The median time from one model request to the next, each answered with an edit of a Dag."""
    arrival_times: list[float] = []
    import_flags: list[bool] = []

    class ModelHandler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if request.get("tools"):
                arrival_times.append(time.perf_counter())
                import_flags.append("Imported 1 of 1" in str(request["messages"][-1]))
            delta: dict[str, object] = {"content": "Done."}
            if request.get("tools") and len(arrival_times) <= EDIT_COUNT:
                arguments = json.dumps({"path": "dags/edited.py", "content": generate_dag(-len(arrival_times))})
                call = {
                    "index": 0,
                    "id": f"call{len(arrival_times)}",
                    "function": {"name": "write", "arguments": arguments},
                }
                delta = {"tool_calls": [call]}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            chunk = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]})
            self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), ModelHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        model_variables = {
            "OTTO_PROVIDER": "openai-compatible",
            "OTTO_BASE_URL": url,
            "OTTO_MODEL": "m",
            "OTTO_API_KEY": "k",
        }
        command = [OTTO, "--permission-mode", "acceptEdits", "edit"]
        subprocess.run(
            command, cwd=project, env=env | model_variables, check=True, stdin=subprocess.DEVNULL, capture_output=True
        )
        server.shutdown()
    if import_flags[1:] != [True] * EDIT_COUNT:
        sys.exit("some edits were not answered with an import")
    return statistics.median(later - earlier for earlier, later in pairwise(arrival_times[1:]))


def main() -> None:
    venv = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as directory:
        project = Path(directory, "project")
        env = {
            "PATH": os.environ["PATH"],
            "HOME": directory,
            "OTTO_HOME": f"{directory}/otto",
            "VIRTUAL_ENV": str(venv),
        }
        for name in ("dags", "include"):
            (project / name).mkdir(parents=True)
        (project / "include/common.py").write_text('DEFAULTS = {"owner": "data", "retries": 1}\n')
        edit_seconds = measure_edit_seconds(project, env)
        import_code = "from airflow.dag_processing.dagbag import DagBag; assert DagBag('dags/edited.py').dags"
        cold_seconds, _ = time_command([f"{venv}/bin/python", "-c", import_code], project, env)
        for number in range(999):
            (project / f"dags/dag_{number}.py").write_text(generate_dag(number))
        wall_seconds, cpu_seconds = time_command([OTTO, "dags", "check", "--static"], project, env)
    print("| Job | Time |\n| --- | --- |")
    print(
        f"| Static check of 1,000 Dags of {len(generate_dag(0).splitlines())} lines "
        f"| {wall_seconds:.2f} s ({cpu_seconds:.2f} s CPU) |"
    )
    print(f"| Cold import of one Dag | {cold_seconds:.2f} s |")
    print(
        f"| Edit, check and import of that Dag "
        f"| {edit_seconds * 1000:.0f} ms ({cold_seconds / edit_seconds:.0f} times faster) |"
    )


if __name__ == "__main__":
    main()
