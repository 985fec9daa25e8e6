"""Custom tools: Python functions, tool definitions, OpenAPI descriptions and MCP servers."""
