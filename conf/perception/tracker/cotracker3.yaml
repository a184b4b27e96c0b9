_target_: components.perception.trackers.CoTracker3
weights: facebook/cotracker3
licence: CC-BY-NC-4.0
code: facebookresearch/co-tracker:82e02e8029753ad4ef13cf06be7f4fc5facdda4d # fetched from GitHub and run; or a folder
