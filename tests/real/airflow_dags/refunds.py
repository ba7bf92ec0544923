"""An Airflow Dag that fails until `ROW_COUNT` is fixed, which a test checks."""

from compat import dag, task

ROW_COUNT = 0


@dag(schedule=None)
def refunds():
    @task
    def average():
        return 10 / ROW_COUNT

    average()


refunds()
