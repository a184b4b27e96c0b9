"""The three kinds of training: supervised, reward model and reward feedback."""
