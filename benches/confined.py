#!/usr/bin/env python3
"""Times a step that runs a script in a project of 50,000 files, beside Codex with its sandbox on.

Otto also stores what the script replaces, so that the step can be undone, which Codex does not.
Usage: OTTO_BIN=target/release/otto PEERS=DIRECTORY benches/confined.py. It needs bubblewrap and what peers/ needs.
"""

import os
import statistics
import sys
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "peers"))

from agents import Agent, Codex, Otto
from bench import AgentBenchmark, MeasurementError, isolate_network
from fake_model import Step
from sandbox import create_project

STEP_COUNT, WARM_UP_STEPS = 23, 3
SCRIPT = 'echo x >> output.txt\necho "ran-$((6 * 7))"\necho x > "$HOME/escaped"\nexit 0\n'


def measure_step_milliseconds(agent: Agent, arguments: list[str], file_count: int) -> float:
    with AgentBenchmark(agent) as bench:
        head = (bench.project / ".git/HEAD").read_text()
        create_project(bench.project, file_count)
        (bench.project / ".git/HEAD").write_text(head)
        (bench.project / "step.sh").write_text(SCRIPT)
        bench.model.load_script([*[Step(calls=[agent.build_shell_call("sh step.sh")])] * STEP_COUNT, Step("Done.")])
        bench.run_command([*agent.build_command(), *arguments, "Go."])
        turns = bench.model.turns
        if b"ran-42" not in turns[-1].body or (bench.home / "escaped").exists():
            raise MeasurementError(f"{agent.name} did not run the script, or did not confine it")
        return statistics.median(
            (after.arrival_time - (before.finish_time or 0)) * 1000 for before, after in pairwise(turns[WARM_UP_STEPS:])
        )


def main() -> None:
    isolate_network()
    peers = Path(os.environ["PEERS"]).resolve()
    # The scratch home is under /tmp, which Codex would otherwise leave writable.
    codex_flags = ["exec", "--sandbox", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true"]
    print("| Files | Otto | Codex |\n| ---: | ---: | ---: |")
    for file_count in (50, 5_000, 50_000):
        otto_milliseconds = measure_step_milliseconds(Otto(peers), ["--permission-mode", "acceptEdits"], file_count)
        codex_milliseconds = measure_step_milliseconds(Codex(peers), codex_flags, file_count)
        print(f"| {file_count:,} | {otto_milliseconds:.0f} ms | {codex_milliseconds:.0f} ms |")


if __name__ == "__main__":
    main()
