"""Speed, measured side by side with other implementations of Wan. docs/performance.md gives the method."""
