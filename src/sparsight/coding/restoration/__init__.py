"""Denoising and inpainting of signals, images and volumes."""
