"""An Airflow Dag file that does not import."""

import snowflake_helpers

dag = snowflake_helpers.build()
