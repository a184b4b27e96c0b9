_target_: components.perception.gme.Gme
weights: Alibaba-NLP/gme-Qwen2-VL-7B-Instruct
licence: Apache-2.0
