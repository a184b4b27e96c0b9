"""Lightning callbacks that watch or save a training run."""
