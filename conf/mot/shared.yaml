# References use the video's weights: DomainShuttle's naive method, and DreamVideo-Omni.
_target_: components.mot.Shared
