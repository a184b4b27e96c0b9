"""From an imported scene to training clips: cut it, drop what is unfit, and fill in what it lacks."""
