"""Preference pairs for the reward model: labelled by a user, or built from any scenes."""
