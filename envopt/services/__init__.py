"""Hosting of a workspace's MCP servers."""
