"""Runs on the project's Python interpreter to import Dags, compute schedules and run tests."""
