# Astronomer's Python SDK, unchanged.
create_venv sdk astronomer-otto-sdk==0.0.7
export OTTO_TEST_SDK_PYTHON=$OTTO_PARTS/sdk/bin/python
