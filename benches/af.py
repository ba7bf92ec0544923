#!/usr/bin/env python3
"""Times `otto af` beside Astronomer's `af` on a real Airflow 3, and then on one with 2,000 Dags.

Usage: OTTO_BIN=target/release/otto AIRFLOW_MAJORS=3 PARTS=airflow-servers INSTEAD=benches/af.py .ci/real-parts
It installs `af` with uv, unless AF_BIN names it.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "peers"))

from terminal import Terminal

OTTO = str(Path(os.environ["OTTO_BIN"]).resolve())
PROJECT = Path(os.environ["OTTO_TEST_AIRFLOW3_PROJECT"])
RUN_COUNT = 5
FILE_COUNT, DAGS_PER_FILE = 20, 100
DAG_FILE_TEMPLATE = """from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

for number in range({count}):
    with DAG(f"team_{team:02}_{{number:03}}", schedule=None):
        EmptyOperator(task_id="nothing")
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    output_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds * 1000:,.0f} ms ({self.cpu_seconds * 1000:,.0f}) | {self.output_bytes:,}"


@dataclass(frozen=True)
class AfBenchmark:
    af: str
    environment: dict[str, str]

    def run_command(self, *command: str) -> Measurement:
        start_time = time.monotonic()
        process = subprocess.Popen(command, cwd=PROJECT, env=self.environment, stdout=subprocess.PIPE)
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"{command} failed")
        return Measurement(time.monotonic() - start_time, usage.ru_utime + usage.ru_stime, len(output))

    def wait_until(self, line: str, expected: str) -> None:
        deadline = time.monotonic() + 900
        command = [OTTO, "af", *line.split()]
        while True:
            if (
                expected.encode()
                in subprocess.run(command, env=self.environment, capture_output=True, check=False).stdout
            ):
                return
            if time.monotonic() > deadline:
                raise RuntimeError(f"`af {line}` never said {expected!r}")
            time.sleep(3)

    def compare_command(self, line: str) -> None:
        """Interleaves the two programs, so that a change in system load affects both."""
        arguments = line.split()
        pairs = [
            (self.run_command(OTTO, "af", *arguments), self.run_command(self.af, *arguments))
            for _ in range(RUN_COUNT + 1)
        ]
        otto_median, af_median = (compute_median([pair[index] for pair in pairs[1:]]) for index in (0, 1))
        print(
            f"| `{line}` | {otto_median} | {af_median} | {af_median.seconds / otto_median.seconds:.1f}x |",
            flush=True,
        )

    def measure_view(self) -> None:
        # No message is sent, so this model is never called.
        model_variables = {
            "OTTO_PROVIDER": "anthropic",
            "OTTO_API_KEY": "unused",
            "OTTO_BASE_URL": self.environment["AIRFLOW_API_URL"],
        }
        with Terminal([OTTO], self.environment | model_variables | {"OTTO_MODEL": "unused"}, PROJECT) as terminal:
            terminal.wait_for_text("● Airflow")
            terminal.send_text("/airflow")
            open_time = terminal.send_text("\r")
            first_dag_seconds = terminal.wait_for_text("team_00_000") - open_time
            terminal.send_text(f"/team_{FILE_COUNT - 1:02}_0")
            last_dag_seconds = terminal.wait_for_text(f"team_{FILE_COUNT - 1:02}_000") - open_time
        print(
            f"\n`/airflow` shows the first Dags after {first_dag_seconds * 1000:,.0f} ms, "
            f"and the last after {last_dag_seconds * 1000:,.0f} ms."
        )


def compute_median(measurements: list[Measurement]) -> Measurement:
    seconds = statistics.median(measurement.seconds for measurement in measurements)
    return Measurement(
        seconds,
        statistics.median(measurement.cpu_seconds for measurement in measurements),
        measurements[0].output_bytes,
    )


def install_af(directory: Path) -> str:
    uv = Path(os.environ["OTTO_PARTS"]) / "uv/bin/uv"
    subprocess.run([uv, "venv", "-q", "--python", "python3", directory], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "-p", directory, "--compile-bytecode", "astro-airflow-mcp==0.9.1"], check=True
    )
    return str(directory / "bin/af")


def build_environment(home: Path) -> dict[str, str]:
    passwords_path = PROJECT / ".astro/standalone/simple_auth_manager_passwords.json.generated"
    return {
        "HOME": str(home),
        "OTTO_HOME": str(home / "state"),
        "TERM": "xterm-256color",
        "AF_TELEMETRY_DISABLED": "1",
        "AF_CONFIG": os.devnull,
        "AIRFLOW_API_URL": os.environ["OTTO_TEST_AIRFLOW3_URL"],
        "AIRFLOW_USERNAME": "admin",
        "AIRFLOW_PASSWORD": json.loads(passwords_path.read_text())["admin"],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        bench = AfBenchmark(
            os.environ.get("AF_BIN") or install_af(Path(directory) / "af"), build_environment(Path(directory))
        )
        bench.wait_until("dags list", "sales")
        bench.run_command(OTTO, "af", "runs", "trigger", "sales", "--run-id", "timed")
        bench.wait_until("runs get sales timed", "state: failed")
        print("| Command | Otto: wall (CPU) | bytes | `af`: wall (CPU) | bytes | Ratio |")
        print("| --- | --- | --- | --- | --- | --- |")
        for line in [
            "runs diagnose sales timed",
            "tasks logs sales timed load --try 2",
            "dags list",
            "dags errors",
            "runs list",
        ]:
            bench.compare_command(line)

        for team in range(FILE_COUNT):
            (PROJECT / f"dags/team_{team}.py").write_text(DAG_FILE_TEMPLATE.format(team=team, count=DAGS_PER_FILE))
        bench.wait_until("dags list --dag-id-pattern team_ --limit 1", f"of {FILE_COUNT * DAGS_PER_FILE} dags")
        print("| With 2,000 Dags | | | | | |")
        bench.compare_command("dags list")
        full_listing = compute_median(
            [bench.run_command(OTTO, "af", "dags", "list", "--limit", "5000") for _ in range(RUN_COUNT)]
        )
        print(f"| `dags list --limit 5000` | {full_listing} | stops at 100 | | |")
        bench.measure_view()


if __name__ == "__main__":
    main()
