_target_: components.perception.trackers.LucasKanade
