"""The stage graph: from a config to stages, their keys, the store that they share, and running them."""
