# A server built on the protocol's own Python SDK. The tests start it over stdio; here it is also served over HTTP.
create_venv mcp --compile-bytecode mcp==2.4.1
export OTTO_TEST_MCP_PYTHON=$OTTO_PARTS/mcp/bin/python
mcp_port=$(find_free_port)
start_server mcp "$OTTO_TEST_MCP_PYTHON" tests/fixtures/mcp_server.py "$mcp_port"
wait_until mcp python3 -c "import socket; socket.create_connection(('127.0.0.1', $mcp_port))"
export OTTO_TEST_MCP_URL=http://127.0.0.1:$mcp_port/mcp
