"""HTTP, the web page and MCP: thin adapters over the same solver."""
