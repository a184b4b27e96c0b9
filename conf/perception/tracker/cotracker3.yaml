_target_: components.perception.trackers.CoTracker3
weights: facebook/cotracker3
licence: CC-BY-NC-4.0
