"""`/mcp/{server}`: tokens are restored on the way to an MCP server, and its answers protected."""
