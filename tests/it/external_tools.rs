//! `webfetch` and MCP servers, against servers on loopback.

mod mcp;
mod site;
mod webfetch;
