# Wan2.1's VAE, which Wan2.2-A14B uses too.
_target_: components.codecs.wan_vae.WanVAE
