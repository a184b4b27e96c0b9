_target_: components.perception.language.LocalModel
weights: HuggingFaceTB/SmolVLM-256M-Instruct
licence: Apache-2.0
side: 512
processor: {do_image_splitting: false} # one tile an image, in place of up to 17
