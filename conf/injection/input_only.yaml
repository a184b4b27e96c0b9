# Boxes are added to the noisy latent only (DreamVideo-Omni, Table VII).
_target_: components.injection.InputOnly
