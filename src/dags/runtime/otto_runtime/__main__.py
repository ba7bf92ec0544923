"""Imports Airflow once, then handles each request in new forks. Requests and replies are JSON lines.

This runs on the project's own interpreter, so it needs nothing but Airflow and works from Python 3.8.
"""

from __future__ import annotations

import gc
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any, TextIO

from . import forks, loading, timetable, trial
from .project import Project

JOB_HANDLERS: dict[str, forks.JobHandler] = {
    "import": loading.run_import_job,
    "schedule": timetable.run_schedule_job,
    "test": trial.run_test_job,
}


def main() -> None:
    requests, replies = (
        os.fdopen(os.dup(0), encoding="utf-8"),
        os.fdopen(os.dup(1), "w", encoding="utf-8"),
    )
    with open(os.devnull, "r+b") as null_file:
        for descriptor in (0, 1, 2):
            os.dup2(null_file.fileno(), descriptor)
    del sys.path[0]
    try:
        dags_directory, root, *search_path = sys.argv[1:]
        serve_requests(Project(Path.cwd(), Path(dags_directory), Path(root), search_path), requests, replies)
    except BaseException:
        send_reply({"broken": traceback.format_exc()}, replies)


def serve_requests(project: Project, requests: TextIO, replies: TextIO) -> None:
    def handle_job(job: forks.Json, publish: forks.PublishCallback) -> None:
        def record_unset_variable(name: str) -> None:
            if name not in unset_variables:
                unset_variables.append(name)
                publish({"unset": unset_variables})

        unset_variables: list[str] = []
        os.close(requests.fileno())
        os.close(replies.fileno())
        project.prepare_import(Path(job["file"]))
        project.watch_variables(record_unset_variable)
        JOB_HANDLERS[job["job"]](job, publish)

    project.configure_airflow()
    version = loading.warm_up(project)
    prepare_for_fork(project)
    for line in requests:
        if project.has_startup_code_changed():
            send_reply("stale", replies)
            return
        results = forks.run_jobs(json.loads(line), handle_job)
        libraries = dict.fromkeys(name for result in results for name in result.pop("libraries", ()))
        send_reply({"done": {"airflow": version, "results": results}}, replies)
        if libraries:
            loading.preload_libraries(libraries)
            prepare_for_fork(project)


def prepare_for_fork(project: Project) -> None:
    project.unload_modules()
    gc.freeze()  # Otherwise garbage collection in a fork triggers copy-on-write for every page.


def send_reply(message: Any, replies: TextIO) -> None:
    print(json.dumps(message), file=replies, flush=True)


main()
