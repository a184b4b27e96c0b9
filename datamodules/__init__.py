"""Scenes, media, the built-in world, and the way from them to training batches."""
