"""Computes a Dag's next runs with Airflow's own timetable."""

from __future__ import annotations

import importlib
import itertools
from datetime import datetime, timedelta, timezone
from typing import Any, Iterator

from .forks import Json, PublishCallback
from .loading import get_scheduler_timetable, load_job_dag

MAX_BACKLOG_RUNS = 2000


def run_schedule_job(job: Json, publish: PublishCallback) -> None:
    dag = load_job_dag(job)
    timetable = get_scheduler_timetable(dag)
    zone = getattr(timetable, "_timezone", None) or dag.timezone
    start = parse_date(job["from"], zone) if job["from"] else datetime.fromisoformat(job["now"])
    earliest, latest = get_date_bounds(dag)

    def iterate_runs(earliest_start: Any, catchup: bool) -> Iterator[Any]:
        run = get_next_run(timetable, None, earliest_start, latest, catchup)
        while run is not None:
            yield run
            previous_run, run = run, get_next_run(timetable, run, earliest_start, latest, catchup=True)
            if run is not None and run.run_after <= previous_run.run_after:
                return

    def describe_run(run: Any) -> Json:
        interval = run.data_interval
        return {
            "run_after": format_time(run.run_after, zone),
            "interval": interval and [format_time(interval.start, zone), format_time(interval.end, zone)],
        }

    # With `job["from"]` set, runs in the past are listed too, as if `catchup` were enabled.
    catchup = bool(dag.catchup or (job["from"] and earliest))
    capped_runs = itertools.islice(iterate_runs(earliest, catchup), MAX_BACKLOG_RUNS)
    overdue_runs = list(itertools.takewhile(lambda run: run.run_after < start, capped_runs))
    remaining_runs = (
        iterate_runs(compute_start_before(start, overdue_runs), True)
        if len(overdue_runs) == MAX_BACKLOG_RUNS
        else iterate_runs(earliest, catchup)
    )
    upcoming_runs = itertools.islice(
        itertools.dropwhile(lambda run: run.run_after < start, remaining_runs), job["count"]
    )
    backlog = overdue_runs and {
        "first": describe_run(overdue_runs[0]),
        "count": len(overdue_runs),
        "more": len(overdue_runs) == MAX_BACKLOG_RUNS,
    }
    value = {
        "timezone": str(getattr(zone, "name", zone)),
        "runs": [describe_run(run) for run in upcoming_runs],
        "backlog": backlog if overdue_runs and not job["from"] else None,
    }
    publish({"value": value})


def get_next_run(timetable: Any, previous_run: Any, earliest: Any, latest: Any, catchup: bool) -> Any:
    restriction = importlib.import_module("airflow.timetables.base").TimeRestriction(earliest, latest, catchup)
    if hasattr(timetable, "next_dagrun_info_v2"):
        return timetable.next_dagrun_info_v2(last_dagrun_info=previous_run, restriction=restriction)
    return timetable.next_dagrun_info(
        last_automated_data_interval=previous_run and previous_run.data_interval,
        restriction=restriction,
    )


def get_date_bounds(dag: Any) -> tuple[Any, Any]:
    """Returns the earliest start date and the latest end date of `dag` and its tasks."""
    start_dates = [owner.start_date for owner in (dag, *dag.tasks) if owner.start_date]
    end_dates = [owner.end_date for owner in (dag, *dag.tasks) if owner.end_date]
    latest = max(end_dates, default=None) if all(task.end_date for task in dag.tasks) else dag.end_date
    to_pendulum = importlib.import_module("pendulum").instance
    return to_pendulum(min(start_dates)) if start_dates else None, latest and to_pendulum(latest)


def compute_start_before(timestamp: datetime, runs: list[Any]) -> Any:
    """Returns a start date shortly before `timestamp`, a whole number of intervals after `runs` to keep their phase."""
    run_times = [run.run_after.timestamp() for run in runs]
    step_seconds = max(later - earlier for earlier, later in zip(run_times, run_times[1:]))
    step_count = max((timestamp.timestamp() - run_times[-1]) // step_seconds - 2, -1)
    start = datetime.fromtimestamp(run_times[-1], timezone.utc) + timedelta(seconds=step_count * step_seconds)
    return importlib.import_module("pendulum").instance(start)


def parse_date(text: str, zone: Any) -> Any:
    return importlib.import_module("pendulum").parse(text, tz=zone)


def format_time(timestamp: datetime, zone: Any) -> str:
    return timestamp.astimezone(zone).isoformat(timespec="seconds")
