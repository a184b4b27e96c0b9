_target_: components.perception.language.LocalModel
weights: HuggingFaceTB/SmolVLM-256M-Instruct
licence: Apache-2.0
