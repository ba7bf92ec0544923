"""Runs jobs in forked processes with bounded concurrency, so that one Dag's side effects cannot affect another."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import tempfile
import time
import traceback
from typing import Any, Callable, Dict

Json = Dict[str, Any]
PublishCallback = Callable[[Json], None]
"""Adds fields to the job's result. Published fields are kept even if the job then hangs or crashes."""
JobHandler = Callable[[Json, PublishCallback], None]


class ForkedJob:
    def __init__(self, job: Json, handler: JobHandler) -> None:
        self.result_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `collect_result`)
        self.deadline = time.monotonic() + job["timeout"]
        self.completion_reader, completion_writer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setpgid(0, 0)
                self.run_handler(job, handler)
                os.write(completion_writer, b".")
            finally:
                os._exit(0)
        os.close(completion_writer)

    def run_handler(self, job: Json, handler: JobHandler) -> None:
        try:
            handler(job, self.publish)
        except BaseException:
            self.publish({"error": traceback.format_exc()})

    def publish(self, fields: Json) -> None:
        self.result_file.write(json.dumps(fields).encode() + b"\n")
        self.result_file.flush()

    def collect_result(self, is_within_deadline: bool) -> Json:
        result: Json = {"timed_out": not is_within_deadline}
        has_crashed = is_within_deadline and not os.read(self.completion_reader, 1)
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)
        if has_crashed:
            status = os.waitpid(self.pid, 0)[1]
            exit_reason = (
                f"signal {os.WTERMSIG(status)}" if os.WIFSIGNALED(status) else f"exit code {os.WEXITSTATUS(status)}"
            )
            result["error"] = f"SystemError: Python ended abruptly, with {exit_reason}"
        os.close(self.completion_reader)
        with self.result_file:
            self.result_file.seek(0)
            for line in self.result_file:
                if line.endswith(b"\n"):
                    result.update(json.loads(line))
        return result


def run_jobs(jobs: list[Json], handler: JobHandler) -> list[Json]:
    pending_jobs = list(enumerate(jobs))[::-1]
    running_jobs: dict[int, ForkedJob] = {}
    results: dict[int, Json] = {}
    while pending_jobs or running_jobs:
        if not running_jobs:
            reap_children()
        while pending_jobs and len(running_jobs) < min(os.cpu_count() or 1, 8):
            index, job = pending_jobs.pop()
            running_jobs[index] = ForkedJob(job, handler)
        timeout = min(fork.deadline for fork in running_jobs.values()) - time.monotonic()
        ready_descriptors = select.select(
            [fork.completion_reader for fork in running_jobs.values()], [], [], max(timeout, 0)
        )[0]
        for index, fork in list(running_jobs.items()):
            if fork.completion_reader in ready_descriptors or fork.deadline <= time.monotonic():
                results[index] = running_jobs.pop(index).collect_result(
                    is_within_deadline=fork.completion_reader in ready_descriptors
                )
    return [results[index] for index in range(len(jobs))]


def reap_children() -> None:
    """Reaps exited forks without blocking, since freeing a fork's memory takes milliseconds."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
