"""Imports a file as Airflow's Dag processor would, and describes its Dags in the same format on Airflow 2 and 3."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import re
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterable

from .forks import Json, PublishCallback
from .project import Project, get_module_file, is_installed

# Imports the modules that nearly every Dag uses, so that forks inherit them already loaded.
SAMPLE_DAG = """
import airflow, pendulum
if airflow.__version__.startswith("2."):
    from airflow import DAG
    from airflow.decorators import task
    from airflow.operators.bash import BashOperator
else:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, task
@task
def second(): pass
with DAG("otto_sample", schedule="@daily", start_date=pendulum.datetime(2024, 1, 1)):
    BashOperator(task_id="first", bash_command="true") >> second()
"""


class DagLoadError(Exception):
    """Carries Airflow's import error message."""


def find_attribute(name: str, *module_names: str) -> Any:
    """Returns `name` from the first of `module_names` that has it, or None. Its module varies by Airflow release."""
    for module_name in module_names:
        with contextlib.suppress(ImportError, AttributeError):
            return getattr(importlib.import_module(module_name), name)
    return None


def warm_up(project: Project) -> str:
    version = str(importlib.import_module("airflow").__version__)
    with tempfile.NamedTemporaryFile("w", suffix=".py", dir=project.home) as sample_file:
        sample_file.write(SAMPLE_DAG)
        sample_file.flush()
        with contextlib.suppress(DagLoadError):  # A cluster policy may reject it.
            for dag in load_dags(sample_file.name):
                describe_structure(dag)
    return version


def preload_libraries(libraries: Iterable[str]) -> None:
    """Imports libraries that a Dag used, so that the next fork need not."""
    for name in libraries:
        with contextlib.suppress(BaseException):
            importlib.import_module(name)


def get_dag_bag_class() -> Any:
    return (
        find_attribute("DagBag", "airflow.dag_processing.dagbag")
        or importlib.import_module("airflow.models.dagbag").DagBag
    )


def load_dags(file: str) -> list[Any]:
    options = {"collect_dags": False, "include_examples": False}
    parameters = inspect.signature(get_dag_bag_class().__init__).parameters
    dag_bag = get_dag_bag_class()(
        str(Path(file).parent),
        **{key: options[key] for key in options if key in parameters},
    )
    if not Path(file).is_file():
        raise DagLoadError(f"FileNotFoundError: there is no file {file}")
    dag_bag.process_file(file, safe_mode=False)
    for error in dag_bag.import_errors.values():
        raise DagLoadError(error)
    return sorted(dag_bag.dags.values(), key=lambda dag: str(dag.dag_id))


def load_job_dag(job: Json) -> Any:
    return next(dag for dag in load_dags(job["file"]) if dag.dag_id == job["dag"])


def run_import_job(job: Json, publish: PublishCallback) -> None:
    loaded_modules = set(sys.modules)
    try:
        publish({"value": [describe_structure(dag) for dag in load_dags(job["file"])]})
    except DagLoadError as failure:
        publish({"error": str(failure)})
    new_modules = [name for name in list(sys.modules) if name not in loaded_modules]
    publish({"libraries": [name for name in new_modules if is_installed(get_module_file(sys.modules[name]))]})


def describe_structure(dag: Any) -> Json:
    # The Dag processor reports a Dag that it cannot serialise as an import error.
    serialization_module = "airflow.serialization.serialized_objects"
    (
        find_attribute("DagSerialization", serialization_module)
        or find_attribute("SerializedDAG", serialization_module)
    ).to_dict(dag)
    timetable = get_scheduler_timetable(dag)
    return {
        "id": dag.dag_id,
        "tasks": [
            {
                "id": task.task_id,
                "operator": task.operator_name,
                "mapped": hasattr(task, "partial_kwargs"),
            }
            for task in dag.tasks
        ],
        "edges": sorted(
            (task.task_id, downstream_id) for task in dag.tasks for downstream_id in task.downstream_task_ids
        ),
        "schedule": format_schedule(timetable),
        "data_intervals": any("DataInterval" in base_class.__name__ for base_class in type(timetable).__mro__),
        "catchup": bool(dag.catchup),
    }


def get_scheduler_timetable(dag: Any) -> Any:
    """The scheduler's timetable. From Airflow 3.2 a Dag itself holds only a description of it."""
    coerce_timetable = find_attribute("coerce_to_core_timetable", "airflow.serialization.encoders")
    return coerce_timetable(dag.timetable) if coerce_timetable else dag.timetable


def format_schedule(timetable: Any) -> str:
    summary = str(timetable.summary)
    condition = getattr(timetable, "asset_condition", None) or getattr(timetable, "dataset_condition", None)
    if not condition:
        return summary
    return re.sub(
        r"^(Dataset|Asset)",
        lambda _: f"assets {format_condition(condition.as_expression())}",
        summary,
    )


def format_condition(condition: Any) -> str:
    if not isinstance(condition, dict):
        return str(condition).rstrip("/")
    for key, operator in (("all", " & "), ("any", " | ")):
        if key in condition:
            terms = sorted(format_condition(term) for term in condition[key])
            return terms[0] if len(terms) == 1 else f"({operator.join(terms)})"
    return format_condition(condition.get("uri") or condition.get("name") or next(iter(condition.values())))
