"""Scores of a generated video against its clip. Perception models are passed in."""
