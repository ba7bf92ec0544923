"""The names that moved between Airflow 2 and 3."""

try:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import Asset, BaseHook, Variable, dag, task
except ImportError:
    from airflow.datasets import Dataset as Asset
    from airflow.decorators import dag, task
    from airflow.hooks.base import BaseHook
    from airflow.models import Variable
    from airflow.operators.bash import BashOperator

__all__ = ["Asset", "BaseHook", "BashOperator", "Variable", "dag", "task"]
