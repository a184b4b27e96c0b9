"""The Wan video transformer, over streams of video, track and reference tokens."""
