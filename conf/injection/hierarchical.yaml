# Boxes are added to the noisy latent and after every block (DreamVideo-Omni, Eq. 1).
_target_: components.injection.Hierarchical
