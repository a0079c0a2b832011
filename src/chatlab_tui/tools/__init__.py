"""The tools that chatlab runs for agents: reading a folder, and MCP servers."""
