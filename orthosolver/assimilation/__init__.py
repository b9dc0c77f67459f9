"""Follow a running system from a few sensors: where to put them, and what their readings say."""
