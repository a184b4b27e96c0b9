"""OmniShuttle."""
