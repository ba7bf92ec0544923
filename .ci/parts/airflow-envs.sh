# Airflow 3 and Airflow 2, each in a virtualenv.
create_venv af3 --compile-bytecode -r .ci/parts/af3.lock.txt
create_venv af2 --compile-bytecode -r .ci/parts/af2.lock.txt
export OTTO_TEST_AIRFLOW3_VENV=$OTTO_PARTS/af3 OTTO_TEST_AIRFLOW2_VENV=$OTTO_PARTS/af2
