"""Runs one scripted turn of the real binary, and times each of its tool calls."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "peers"))

from fake_model import MODEL, FakeModel, Step, ToolCall

__all__ = ["TimedCall", "ToolCall", "environment", "time_calls"]


@dataclass(frozen=True)
class TimedCall:
    milliseconds: float
    result: str


def environment(home: Path) -> dict[str, str]:
    return {"PATH": "/usr/bin:/bin", "HOME": str(home), "OTTO_HOME": str(home / "state")}


def time_calls(home: Path, project: Path, calls: Sequence[ToolCall], *flags: str) -> list[TimedCall]:
    """From the end of the model's reply until the next request, so the engine's own work is included."""
    with FakeModel([*(Step(calls=[call]) for call in calls), Step("Done.")]) as model:
        provider = {"OTTO_PROVIDER": "openai-compatible", "OTTO_BASE_URL": model.base_url, "OTTO_MODEL": MODEL}
        subprocess.run(
            [Path(os.environ["OTTO_BIN"]).resolve(), "--permission-mode", "acceptEdits", *flags, "Go."],
            cwd=project,
            env=environment(home) | provider | {"OTTO_API_KEY": "bench"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return [
            TimedCall(
                (after.arrival_time - (before.finish_time or before.arrival_time)) * 1000,
                next(message["content"] for message in reversed(after.json()["messages"]) if message["role"] == "tool"),
            )
            for before, after in pairwise(model.turns)
        ]
