"""Runs a Dag, or one of its tasks, on the scratch metadata database."""

from __future__ import annotations

import importlib
import inspect
import logging
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any

from .forks import Json, PublishCallback, run_jobs
from .loading import find_attribute, get_dag_bag_class, get_scheduler_timetable, load_job_dag
from .timetable import parse_date

MIGRATION_TIMEOUT_SECONDS = 300


def run_test_job(job: Json, publish: PublishCallback) -> None:
    home = Path(os.environ["AIRFLOW_HOME"])
    create_database()
    dag = load_job_dag(job)
    if job["task"]:
        retain_tasks(dag, collect_input_task_ids(dag.get_task(job["task"])))
    for task in dag.tasks:
        task.retries = 0
        getattr(task, "partial_kwargs", vars(task))["email_on_failure"] = False
    register_dag(dag)
    recorder = TaskRecorder(dag, home.parent, publish)
    dag_run = dag.test(run_conf=job["conf"], **build_date_argument(dag, job["date"]))
    recorder.publish_final_states(dag_run)


def create_database() -> None:
    """Migrates in a separate fork, since migration reconfigures logging."""
    [result] = run_jobs(
        [{"timeout": MIGRATION_TIMEOUT_SECONDS}],
        lambda _job, _publish: find_attribute("initdb", "airflow.utils.db")(),
    )
    if result["timed_out"] or "error" in result:
        raise RuntimeError(f"the scratch metadata database could not be made: {result.get('error', 'timed out')}")


def collect_input_task_ids(task: Any) -> set[str]:
    """Returns the ids of `task` and of the tasks whose results it takes as arguments, transitively."""
    tasks_by_id, pending_tasks = {}, [task]
    while pending_tasks:
        task = pending_tasks.pop()
        if task.task_id not in tasks_by_id:
            tasks_by_id[task.task_id] = task
            pending_tasks += task.iter_mapped_dependencies() if hasattr(task, "partial_kwargs") else ()
            iterate_references = find_attribute(
                "XComArg", "airflow.sdk", "airflow.models.xcom_arg"
            ).iter_xcom_references
            arguments = getattr(task, "partial_kwargs", vars(task))
            pending_tasks += [
                source for name in task.template_fields for source, _ in iterate_references(arguments.get(name))
            ]
            group = task.get_closest_mapped_task_group()
            pending_tasks += group.iter_mapped_dependencies() if group else ()
    return set(tasks_by_id)


def retain_tasks(dag: Any, task_ids: set[str]) -> None:
    """Removes the tasks not in `task_ids` in place, since `partial_subset` breaks mapped TaskFlow tasks."""
    for task in dag.tasks:
        if task.task_id not in task_ids:
            del dag.task_dict[task.task_id]
            del task.task_group.children[task.task_id]
    for node in (*dag.tasks, *dag.task_group.get_task_group_dict().values()):
        node.upstream_task_ids.intersection_update(task_ids)
        node.downstream_task_ids.intersection_update(task_ids)


def register_dag(dag: Any) -> None:
    """Makes Airflow store the modified `dag`, instead of importing the whole Dags directory again."""
    dag_bag_class = get_dag_bag_class()
    original_collect_dags = dag_bag_class.collect_dags
    triggers_other_dags = any(hasattr(task, "trigger_dag_id") for task in dag.tasks)

    def collect_dags(dag_bag: Any, *arguments: Any, **options: Any) -> None:
        if triggers_other_dags:
            original_collect_dags(dag_bag, *arguments, **options)
        dag_bag.dags[dag.dag_id] = dag

    dag_bag_class.collect_dags = collect_dags
    if not find_attribute("BundleDagBag", "airflow.dag_processing.dagbag"):
        dag_bag = dag_bag_class()
        dag_bag.sync_to_db(*(("dags-folder", None) if sync_bundles() else ()))


def sync_bundles() -> bool:
    manager = find_attribute("DagBundlesManager", "airflow.dag_processing.bundles.manager")
    if manager:
        manager().sync_bundles_to_db()
    return manager is not None


def build_date_argument(dag: Any, date: str | None) -> Json:
    parsed_date = parse_date(date, dag.timezone) if date else None
    if "logical_date" not in inspect.signature(dag.test).parameters:
        return {"execution_date": parsed_date}
    # On Airflow 3 a run of a non-periodic Dag has no logical date, and the test must reproduce that.
    now = importlib.import_module("pendulum").now("UTC")
    return {"logical_date": parsed_date or (now if get_scheduler_timetable(dag).periodic else None)}


class TaskRecorder:
    """Wraps the task runner of `dag.test()` to capture each task's log and exception."""

    def __init__(self, dag: Any, log_directory: Path, publish: PublishCallback) -> None:
        self.log_directory = log_directory
        self.publish = publish
        self.task_order = [task.task_id for task in dag.topological_sort()]
        self.tasks: dict[tuple[str, int], Json] = {}
        module: Any = sys.modules[inspect.unwrap(type(dag).test).__module__]
        self.original_run_task = module._run_task
        module._run_task = self.record_task

    def record_task(self, *, ti: Any, **options: Any) -> Any:
        descriptor, log_path = tempfile.mkstemp(".log", dir=self.log_directory)
        entry = self.get_entry(ti)
        entry.update(state="running", log=Path(log_path).name)
        self.publish({"value": {"tasks": list(self.tasks.values())}})
        redirect_output(descriptor)
        if isinstance(ti.log, logging.Logger):  # Airflow 2 adds a handler that would print each line a second time.
            ti.log.handlers = [handler for handler in ti.log.handlers if type(handler) is not logging.StreamHandler]
        start_time = time.monotonic()
        try:
            result = self.original_run_task(ti=ti, **options)
            entry["error"] = getattr(result, "error", None) and format_error(result.error)
            return result
        except BaseException as error:
            entry["error"] = format_error(error)
            # Airflow 2 lets a task timeout, which is not an `Exception`, end the whole test.
            raise (error if isinstance(error, Exception) else RuntimeError(error)) from None
        finally:
            entry.update(state=get_state_name(ti.state), seconds=time.monotonic() - start_time)
            redirect_output(os.open(os.devnull, os.O_WRONLY))

    def get_entry(self, ti: Any) -> Json:
        index = get_map_index(ti)
        new_entry = {"id": ti.task_id, "map_index": index if index >= 0 else None}
        return self.tasks.setdefault((ti.task_id, index), new_entry)

    def publish_final_states(self, dag_run: Any) -> None:
        for ti in dag_run.get_task_instances():
            self.get_entry(ti)["state"] = get_state_name(ti.state)
        index_by_task_id = {task_id: index for index, task_id in enumerate(self.task_order)}
        tasks = [
            self.tasks[key] for key in sorted(self.tasks, key=lambda key: (index_by_task_id.get(key[0], 0), key[1]))
        ]
        date = dag_run.logical_date
        run_summary = {
            "state": get_state_name(dag_run.state),
            "logical_date": date and date.isoformat(timespec="seconds"),
        }
        self.publish({"value": {**run_summary, "tasks": tasks}})


def get_map_index(ti: Any) -> int:
    return int(ti.region_index if hasattr(ti, "region_index") else ti.map_index)


def get_state_name(state: Any) -> str:
    return str(getattr(state, "value", state) or "none")


def format_error(error: BaseException) -> str:
    return "".join(traceback.format_exception(type(error), error, error.__traceback__))


def redirect_output(descriptor: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    for target in (1, 2):
        os.dup2(descriptor, target)
    os.close(descriptor)
