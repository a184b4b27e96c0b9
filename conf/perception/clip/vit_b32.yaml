_target_: components.perception.embedders.OpenClip
architecture: ViT-B-32-quickgelu # OpenAI's weights were trained with QuickGELU
weights: openai # an open_clip tag, or a file
licence: MIT
