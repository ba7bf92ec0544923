"""Airflow Dags that fail in less usual ways."""

import os
import signal
import sys

from compat import BaseHook, BashOperator, Variable, dag, task


@dag(schedule=None)
def troubles():
    @task
    def share(parts):
        return 12 / parts

    @task
    def hungry():
        print("reading the whole table")
        os.kill(os.getpid(), signal.SIGKILL)

    share.expand(parts=[3, 0, 0])
    hungry()
    BashOperator(task_id="shell", bash_command="echo 'relation orders does not exist' >&2; exit 3")


@dag(schedule=None)
def leaky():
    @task
    def connect():
        url = Variable.get("db_url")
        print("using", url)
        print("signing with", BaseHook.get_connection("lake").extra_dejson["sas"])
        print({"password": "planted-" + "in-log"})
        raise ConnectionError(f"cannot reach {url}")

    connect()
    BashOperator(task_id="templated", bash_command="echo {{ conn.lake.extra_dejson.dsn }} {{ var.value.api_secret }}")


@dag(schedule=None)
def elsewhere():
    @task.external_python(python=sys.executable, expect_airflow=False)
    def look_up():
        return {}["amount"]

    look_up()


troubles()
leaky()
elsewhere()
