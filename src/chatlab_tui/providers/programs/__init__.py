"""Programs as participants: any command, and coding agents over the Agent Client Protocol."""
