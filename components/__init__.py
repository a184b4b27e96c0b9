"""Plain PyTorch: the Wan transformer, the components of both papers, losses, sampling and metrics.

Shapes use one legend. `B` batch, `C` latent channels, `F H W` latent grid, `T` pixel frames, `L` tokens, `D` width,
`N` heads or tracks, `R` references, `M` subjects, `S` text tokens. A true mask entry means "real, keep it".
Sigma 1 is pure noise, the model is given `timestep = 1000 * sigma`, and velocity is `noise - clean`.
"""
