"""The built-in world: procedural clips with exact ground truth, and analytic stand-ins for perception models."""
