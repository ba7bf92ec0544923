#!/usr/bin/env python3
"""Times commands that write many files or one large database, by themselves and as a sandboxed, traced step of Otto.

The cost of storing files is the time that the `delete` tool takes for them, less the time of `rm -r`.
Usage: OTTO_BIN=target/release/otto benches/write_trace.py. It needs bubblewrap.
"""

import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from turns import ToolCall, environment, time_calls

Argument = TypeVar("Argument")

FILE_COUNT, RUN_COUNT, DATABASE_MEGABYTES = 10_000, 3, 1024
WRITE_SCRIPT = f"""import os
for index in range({FILE_COUNT}):
    os.makedirs(f"out/{{index // 100}}", exist_ok=True) if index % 100 == 0 else None
    with open(f"out/{{index // 100}}/model_{{index}}.sql", "w") as file:
        file.write(f"select '{{os.urandom(500).hex()}}'")
"""
INSERT_SCRIPT = """import sqlite3
with sqlite3.connect("warehouse.db") as database:
    database.execute("INSERT INTO samples VALUES (1)")
"""


def time_untraced(project: Path, command: str) -> float:
    start = time.monotonic()
    subprocess.run(["bash", "-c", command], cwd=project, env=environment(project.parent), check=True)
    return (time.monotonic() - start) * 1000


def time_call(project: Path, call: ToolCall) -> float:
    warm_up = ToolCall("bash", {"command": "python3 -c pass"})
    timed = time_calls(project.parent, project, [warm_up, call])[1]
    if "exited" in timed.result or "Blocked" in timed.result:
        raise RuntimeError(timed.result)
    return timed.milliseconds


def time_traced(project: Path, command: str) -> float:
    return time_call(project, ToolCall("bash", {"command": command}))


def measure_median(has_files: bool, measure: Callable[[Path, Argument], float], argument: Argument) -> float:
    samples = []
    for _ in range(RUN_COUNT):
        with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
            project = Path(home, "project")
            (project / "dags").mkdir(parents=True)
            (project / "write.py").write_text(WRITE_SCRIPT)
            if has_files:
                time_untraced(project, "python3 write.py")
            os.sync()
            samples.append(measure(project, argument))
    return statistics.median(samples)


def report_database() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        project = Path(home, "project")
        (project / "dags").mkdir(parents=True)
        (project / "insert.py").write_text(INSERT_SCRIPT)
        with closing(sqlite3.connect(project / "warehouse.db")) as database, database:
            database.execute("CREATE TABLE samples (payload)")
            database.executemany("INSERT INTO samples VALUES (randomblob(1 << 20))", [()] * DATABASE_MEGABYTES)
        os.sync()
        previous_bytes = 0
        for name in ("first", "second"):
            milliseconds = time_traced(project, "python3 insert.py")
            vault_bytes = sum(path.stat().st_size for path in Path(home, "state/vault/packs").iterdir())
            stored_megabytes = (vault_bytes - previous_bytes) / 2**20
            print(f"The {name} insert into a 1 GB database: {milliseconds:.0f} ms, {stored_megabytes:.1f} MB stored")
            previous_bytes = vault_bytes


def main() -> None:
    removal = measure_median(True, time_untraced, "rm -r out")
    storing = measure_median(True, time_call, ToolCall("delete", {"path": "out"})) - removal
    print(f"| {FILE_COUNT:,} files of 1 KB | Untraced | Storing what it replaces | In Otto |\n| --- |{' ---: |' * 3}")
    for name, has_files, command in (
        ("Create", False, "python3 write.py"),
        ("Overwrite", True, "python3 write.py"),
        ("Copy", True, "cp -r out copy"),
        ("Remove", True, "rm -r out"),
    ):
        replaces_files = name in ("Overwrite", "Remove")
        untraced, traced = (measure_median(has_files, measure, command) for measure in (time_untraced, time_traced))
        print(f"| {name} | {untraced:.0f} ms | {storing * replaces_files:.0f} ms | {traced:.0f} ms |", flush=True)
    report_database()


if __name__ == "__main__":
    main()
