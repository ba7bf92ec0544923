#!/usr/bin/env python3
"""Times shell commands with and without the sandbox, on a small project and on one of 50,000 files.

Usage: OTTO_BIN=target/release/otto benches/sandbox.py. It needs bubblewrap.
"""

import statistics
import tempfile
from pathlib import Path

from turns import ToolCall, time_calls

RUN_COUNT = 30
COMMANDS = {
    "read-only": "echo ready",
    "reads a tree": "grep -rh ready dags",
    "a traced script": "sh ready.sh",
}


def create_project(project: Path, file_count: int) -> None:
    contents = {"dags/ready.py": "ready\n", "ready.sh": "echo ready\n", ".env": "KEY=1\n", ".git/HEAD": "ref: x\n"}
    contents |= {f"include/{n // 400}/{n // 20}/model_{n}.sql": f"select {n}\n" for n in range(file_count)}
    for name, text in contents.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)


def measure_median(home: Path, project: Path, call: ToolCall, expected: str, *flags: str) -> float:
    timed_calls = time_calls(home, project, [call] * (RUN_COUNT + 3), *flags)[3:]
    if unexpected_results := [call.result for call in timed_calls if expected not in call.result]:
        raise RuntimeError(f"{call} gave {unexpected_results[0]}")
    return statistics.median(call.milliseconds for call in timed_calls)


def main() -> None:
    print(f"| Files | Command | `--no-sandbox` | Default | Added |\n| ---: | --- |{' ---: |' * 3}")
    for file_count in (50, 50_000):
        with tempfile.TemporaryDirectory() as directory:
            home, project = Path(directory), Path(directory) / "project"
            create_project(project, file_count)
            baseline = measure_median(home, project, ToolCall("ls", {"path": "dags"}), "ready.py")
            print(f"| {file_count:,} | none: the `ls` tool | | {baseline:.1f} ms | |")
            for name, command in COMMANDS.items():
                call = ToolCall("bash", {"command": command})
                unsandboxed = measure_median(home, project, call, "ready", "--no-sandbox")
                sandboxed = measure_median(home, project, call, "ready")
                print(
                    f"| {file_count:,} | {name} | {unsandboxed:.1f} ms | {sandboxed:.1f} ms "
                    f"| {sandboxed - unsandboxed:.1f} ms |"
                )


if __name__ == "__main__":
    main()
