"""An Airflow Dag whose middle task logs 3,000 lines and then fails, unless its conf holds an amount."""

from datetime import timedelta

from compat import Asset, dag, task
from pricing import total


@dag(schedule=None, tags=["finance"])
def sales():
    @task(outlets=[Asset("s3://lake/orders")])
    def extract(dag_run=None):
        return {"id": 7, **dag_run.conf}

    @task(retries=1, retry_delay=timedelta(0))
    def load(row):
        for number in range(3000):
            print(f"loaded batch {number} of 3000")
        return total(row)

    @task
    def report(amount):
        print(amount)

    report(load(extract()))


sales()
