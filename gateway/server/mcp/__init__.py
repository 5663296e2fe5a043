"""`/mcp/{server}`: Streamable HTTP towards the client, and HTTP or stdio towards the server."""
