"""The frozen encoders: pixels to latents and back, and prompts to vectors."""
