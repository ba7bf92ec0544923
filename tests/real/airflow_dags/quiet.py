"""Airflow Dags that do not fail."""

import time
from pathlib import Path

from compat import dag, task


@dag(schedule=None)
def backlog():
    task(lambda: None, task_id="nothing")()


@dag(schedule=None)
def patient():
    @task
    def wait(dag_run=None):
        print("waiting for the file", flush=True)
        while not Path(dag_run.conf["file"]).exists():
            time.sleep(0.2)
        print("the file arrived")

    wait()


backlog()
patient()
