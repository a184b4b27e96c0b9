"""Models as users hold them: their description, their folders, and the two releases."""
