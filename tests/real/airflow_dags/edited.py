"""An Airflow Dag that a test breaks and mends."""

from compat import dag, task


@dag(schedule=None)
def edited():
    task(lambda: None, task_id="nothing")()


edited()
