_target_: components.perception.editors.QwenImageEdit
weights: Qwen/Qwen-Image-Edit
licence: Apache-2.0
