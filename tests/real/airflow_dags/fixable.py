"""An Airflow Dag that an edit turns green."""

from compat import dag, task


@dag(schedule=None)
def fixable():
    @task
    def average():
        rows = 0
        return 10 / rows

    average()


fixable()
