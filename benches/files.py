#!/usr/bin/env python3
"""Times the file tools and the vault on large inputs, beside ripgrep and git.

Usage: OTTO_BIN=target/release/otto benches/files.py. It needs git, ripgrep and 7 GB of temporary space.
"""

import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "peers"))

from fake_model import MODEL, FakeModel, Request, Step, ToolCall

OTTO = Path(os.environ["OTTO_BIN"]).resolve()
FILE_COUNT = 50_000
RUN_COUNT = 9
MB = 1 << 20


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_mb: float = 0


@dataclass(frozen=True)
class FileBenchmark:
    root: Path

    def build_environment(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "HOME": str(self.root), "OTTO_HOME": str(self.root / "state")}

    def create_directory(self, name: str) -> Path:
        (self.root / name).mkdir()
        return self.root / name

    def time_program(self, project: Path, *command: str) -> Measurement:
        start_time = time.monotonic()
        process = subprocess.Popen(
            command, cwd=project, env=self.build_environment(), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"{command} failed")
        return Measurement(time.monotonic() - start_time, usage.ru_utime + usage.ru_stime)

    def time_calls(self, project: Path, calls: Sequence[ToolCall], expected: str) -> list[Measurement]:
        """Each call's cost in one chat, from the end of the model's reply until the next request."""
        samples: list[tuple[float, float]] = []

        def handle_request(_: Request) -> Step:
            samples.append(read_process_usage(otto.pid))
            return Step(calls=[calls[len(samples) - 1]]) if len(samples) <= len(calls) else Step("Done.")

        with FakeModel(handle_request) as model:
            provider = {"OTTO_PROVIDER": "openai-compatible", "OTTO_BASE_URL": model.base_url, "OTTO_MODEL": MODEL}
            otto = subprocess.Popen(
                [OTTO, "--skip-permissions", "--no-sandbox", "Go."],
                cwd=project,
                env=self.build_environment() | provider | {"OTTO_API_KEY": "none"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            otto.wait()
        result = model.turns[-1].json()["messages"][-1]["content"]
        if len(samples) <= len(calls) or expected not in result:
            raise RuntimeError(f"{calls[-1]} gave {result[:300]!r}")
        return [
            Measurement(after.arrival_time - (before.finish_time or before.arrival_time), cpu - cpu_before, peak_memory)
            for before, after, (cpu_before, _), (cpu, peak_memory) in zip(
                model.turns, model.turns[1:], samples, samples[1:], strict=False
            )
        ]


def read_process_usage(pid: int) -> tuple[float, float]:
    """CPU seconds and peak megabytes so far."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    peak_memory = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(peak_memory) / 1024


def summarize_measurements(measurements: Sequence[Measurement]) -> Measurement:
    return Measurement(
        statistics.median(measurement.seconds for measurement in measurements),
        statistics.mean(measurement.cpu_seconds for measurement in measurements),
        max(measurement.peak_mb for measurement in measurements),
    )


def print_row(name: str, measurement: Measurement) -> None:
    peak_memory = f"{measurement.peak_mb:.0f}" if measurement.peak_mb else ""
    print(
        f"| {name} | {measurement.seconds * 1000:.0f} | {measurement.cpu_seconds * 1000:.0f} | {peak_memory} |",
        flush=True,
    )


def create_repository(bench: FileBenchmark) -> Path:
    project, rng = bench.create_directory("many"), random.Random(1)
    lines = [f"task_{n} = Operator(task_id='t{rng.getrandbits(40):x}', retries={n % 5})\n" for n in range(5000)]
    for number in range(FILE_COUNT):
        path = project / f"team{number % 50}" / f"pipeline{number // 50 % 50}" / f"dag_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        rare_line = "schedule_interval = None\n" if number % 997 == 0 else ""
        path.write_text("".join(rng.choices(lines, k=rng.randint(5, 70))) + rare_line)
    (project / ".gitignore").write_text("logs/\n*.pyc\n")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    for command in (["init", "-q", "-b", "main"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        bench.time_program(project, "git", *command)
    return project


def measure_many_files(bench: FileBenchmark) -> None:
    project = create_repository(bench)
    for pattern in (r"schedule_\w+ =", "retries"):
        ripgrep = [bench.time_program(project, "rg", "-n", pattern) for _ in range(RUN_COUNT)]
        print_row(f"ripgrep `{pattern}`", summarize_measurements(ripgrep))
        print_row(
            f"grep `{pattern}`",
            summarize_measurements(
                bench.time_calls(project, [ToolCall("grep", {"pattern": pattern})] * RUN_COUNT, ".py:")
            ),
        )
    print_row(
        "git status", summarize_measurements([bench.time_program(project, "git", "status") for _ in range(RUN_COUNT)])
    )
    (project / "job.sh").write_text("date +%N | tee -a team1/pipeline1/dag_51.py; echo ran")
    measurements = bench.time_calls(project, [ToolCall("bash", {"command": "sh job.sh"})] * RUN_COUNT, "ran")
    print_row("A command that changes one file", summarize_measurements(measurements))
    (project / "wipe.sh").write_text("rm -r team1; echo wiped")
    print_row(
        "A command that removes 1,000 files",
        *bench.time_calls(project, [ToolCall("bash", {"command": "sh wipe.sh"})], "wiped"),
    )
    print_row("Undoing it", bench.time_program(project, str(OTTO), "files", "undo", "--yes"))
    bench.time_program(project, "git", "diff", "--quiet", "--diff-filter=D")


def measure_large_files(bench: FileBenchmark) -> None:
    project, rng = bench.create_directory("large"), random.Random(2)
    with (project / "task.log").open("w") as log:
        block = "".join(f"[INFO] row {rng.getrandbits(128):x} loaded\n" for _ in range(100_000))
        while log.tell() < 2048 * MB:
            log.write(block)
    (project / "one.json").write_text('{"a":1},' * (25 * MB // 8) + "needle" + '{"b":2},' * (25 * MB // 8))
    edit = {"path": "one.json", "edits": [{"oldText": "needle", "newText": "thread"}]}
    for name, call, expected in (
        ("read, first page of a 2 GB log", ToolCall("read", {"path": "task.log"}), "Continue with"),
        ("read, its last page", ToolCall("read", {"path": "task.log", "offset": -50}), "[Lines"),
        ("delete of it", ToolCall("delete", {"path": "task.log"}), "to the trash"),
        ("versions, restoring it", ToolCall("versions", {"path": "task.log", "restore": "latest"}), "Restored"),
        ("read of a one-line 50 MB file", ToolCall("read", {"path": "one.json"}), "longer than a page"),
        ("grep in it", ToolCall("grep", {"pattern": "needle", "path": "one.json"}), "needle"),
        ("edit in it", ToolCall("edit", edit), "Edited"),
    ):
        print_row(name, *bench.time_calls(project, [call], expected))


def measure_small_edits(bench: FileBenchmark) -> None:
    calls = [ToolCall("write", {"path": "dag.txt", "content": f"retries = {n}\n" * 100}) for n in range(50)]
    print_row(
        "write of a small file",
        summarize_measurements(bench.time_calls(bench.create_directory("small"), calls, "Replaced")),
    )


def main() -> None:
    print(
        f"| Job (searches and commands on {FILE_COUNT:,} files) | ms | CPU ms | Peak MB |\n| --- | ---: | ---: | ---: |"
    )
    for scenario in (measure_small_edits, measure_many_files, measure_large_files):
        with tempfile.TemporaryDirectory(prefix="otto-bench-") as root:
            scenario(FileBenchmark(Path(root)))


if __name__ == "__main__":
    main()
