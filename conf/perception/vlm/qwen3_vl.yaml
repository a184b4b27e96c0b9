_target_: components.perception.language.LocalModel
weights: Qwen/Qwen3-VL-8B-Instruct
licence: Apache-2.0
