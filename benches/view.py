#!/usr/bin/env python3
"""Times the chat view on large inputs: long chats, many chats, many files, big pastes and big diffs.

OTTO_BIN=target/release/otto benches/view.py [SCALE]
"""

import contextlib
import json
import os
import sqlite3
import statistics
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "peers"))

from fake_model import MODEL, FakeModel, Step, ToolCall
from terminal import Terminal
from turns import environment

Rows = Iterator[tuple[str, float]]
ENTER, ESC, PAGE_UP, TOP, END = "\x1b[13u", "\x1b[27u", "\x1b[5~", "\x1b[1;5H", "\x1b[1;5F"


class ViewBenchmark:
    """A project whose store holds one short chat."""

    def __init__(self, root: Path, model: FakeModel) -> None:
        self.home, self.project, self.model = root / "home", root / "project", model
        self.project.mkdir()
        self.home.mkdir()
        (self.project / "notes.txt").write_text("A line of the notes.\n" * 20)
        model.load_script(
            [Step("Step NUMBER: the **next** piece.", [ToolCall("read", {"path": "notes.txt"})]), Step("LAST")]
        )
        with self.start_otto() as terminal:
            time_keys(terminal, f"Begin{ENTER}", "Done in")

    def start_otto(self, *flags: str) -> Terminal:
        provider = {"OTTO_PROVIDER": "openai-compatible", "OTTO_BASE_URL": self.model.base_url, "OTTO_MODEL": MODEL}
        env = environment(self.home) | provider | {"OTTO_API_KEY": "bench", "TERM": "xterm-256color"}
        terminal = Terminal([str(Path(os.environ["OTTO_BIN"]).resolve()), *flags], env, self.project)
        terminal.watch_text("LAST")
        terminal.wait_for_text("▾")
        return terminal

    @contextlib.contextmanager
    def open_store(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(self.home / "state" / "chats.db")) as database, database:
            yield database


def time_keys(terminal: Terminal, keys: str, expected_text: str) -> float:
    time.sleep(0.2)
    terminal.watch_text(expected_text)
    send_time = terminal.send_text(keys)
    return float(terminal.wait_for_text(expected_text, 120) - send_time)


def measure_long_chat(benchmark: ViewBenchmark, step_count: int) -> Rows:
    with benchmark.open_store() as database:
        *initial_entries, reply, result, last_entry = (
            body for (body,) in database.execute("SELECT body FROM entries ORDER BY key")
        )
        repeated_entries = (body for n in range(step_count) for body in (reply.replace("NUMBER", f"n{n}"), result))
        database.execute("DELETE FROM entries")
        bodies = [(body,) for body in (*initial_entries, *repeated_entries, last_entry)]
        database.executemany("INSERT INTO entries (chat, thread, body) VALUES (1, 0, ?)", bodies)
    with benchmark.start_otto("--continue") as terminal:
        yield f"resume {step_count:,} steps", terminal.wait_for_text("LAST") - terminal.start_time
        yield (
            "  page up",
            statistics.median(time_keys(terminal, f"{PAGE_UP}{n}", "› " + "01234"[: n + 1]) for n in range(5)),
        )
        yield "  to the start", time_keys(terminal, TOP, "Step n0:")
        yield "  open every card", time_keys(terminal, "\x0f", "A line of the notes")
        yield "  to the end", time_keys(terminal, END, "LAST")
        yield "  search from the end to step 77", time_keys(terminal, "\x12\x1b[200~n77:\x1b[201~", "Step n77:")
        yield "  search for what is not there", time_keys(terminal, "x", "No match")
        time_keys(terminal, ESC, "› 01234")
        resized_border = f"╭{'─' * 68}╮"
        terminal.watch_text(resized_border)
        resize_time = time.monotonic()
        termios.tcsetwinsize(terminal._fd, (40, 70))
        yield "  resize", terminal.wait_for_text(resized_border) - resize_time


def measure_many_chats(benchmark: ViewBenchmark, count: int) -> Rows:
    with benchmark.open_store() as database:
        for n in range(count):
            cursor = database.execute(
                "INSERT INTO chats (id, project, title, first_message, used_ms, state)"
                " SELECT ?, project, ?, ?, used_ms - ?, state FROM chats WHERE key = 1",
                (f"{n:016x}", f"Title {n}.", f"First message {n}", n * 60_000),
            )
            text = f"{'Some words of a message. ' * 80} token{n}x"
            body = json.dumps({"user": {"message": {"text": text}, "turn": None}})
            database.execute("INSERT INTO entries (chat, thread, body) VALUES (?, 0, ?)", (cursor.lastrowid, body))
    with benchmark.start_otto() as terminal:
        yield f"open the picker on {count:,} chats", time_keys(terminal, f"/resume{ENTER}", "Title 1.")
        yield "  find a title", time_keys(terminal, f"\x1b[200~Title {count - 1}.\x1b[201~", f"message {count - 1}")
        yield "  find a word inside one", time_keys(terminal, "\x15token777x", "Title 777.")


def measure_many_files(benchmark: ViewBenchmark, count: int) -> Rows:
    for n in range(count):
        directory = benchmark.project / f"team_{n // 5000}" / f"part_{n // 100}"
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"job_{n}.py").touch()
    with benchmark.start_otto() as terminal:
        yield f"open @ on {count:,} files", time_keys(terminal, "@", "notes.txt")
        time_keys(terminal, "job_777", "job_777.py")
        yield "  one more key", time_keys(terminal, "9", "job_7779.py")


def measure_large_paste(benchmark: ViewBenchmark, size: int) -> Rows:
    benchmark.model.load_script([Step("Received.")])
    line_count = size // 50
    with benchmark.start_otto() as terminal:
        text = f"{'x' * 49}\n" * line_count
        yield f"paste {size / 1e6:g} MB", time_keys(terminal, f"\x1b[200~{text}\x1b[201~", f"{line_count} lines]")
        yield "  a key after it", time_keys(terminal, "¤", "¤")
        yield "  send, until it shows in the chat", time_keys(terminal, ENTER, "more lines")


def measure_large_diff(benchmark: ViewBenchmark, line_count: int) -> Rows:
    content = "".join(f"row_{n} = {n}\n" for n in range(line_count))
    benchmark.model.load_script(
        [Step(calls=[ToolCall("write", {"path": "big.py", "content": content})]), Step("Written.")]
    )
    with benchmark.start_otto() as terminal:
        yield f"ask, until the card of a {line_count:,}-line diff", time_keys(terminal, f"Go{ENTER}", "row_0 ")
        yield "  to its end", time_keys(terminal, END, f"row_{line_count - 1} ")
        time_keys(terminal, ENTER, "Written.")
        yield "  open it in the chat", time_keys(terminal, "\x0f", f"row_{line_count - 1} ")


def main() -> None:
    scale = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    cases = (
        (measure_long_chat, 5000 * scale),
        (measure_many_chats, 10_000 * scale),
        (measure_many_files, 100_000),
        (measure_large_paste, min(10 * scale, 30) * 10**6),
        (measure_large_diff, 20_000 * min(scale, 2)),
    )
    print("| Action | ms |\n| --- | ---: |")
    for case, size in cases:
        with tempfile.TemporaryDirectory() as root, FakeModel() as model:
            for label, seconds in case(ViewBenchmark(Path(root), model), size):
                print(f"| {label} | {seconds * 1000:.1f} |", flush=True)


if __name__ == "__main__":
    main()
