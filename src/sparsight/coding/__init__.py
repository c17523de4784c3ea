"""Sparse coding: signals, images and volumes as sums of a few atoms from a learned dictionary."""

from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.encoding import sparse_encode
from sparsight.coding.images import ImageCodes, decode, encode, learn
from sparsight.coding.restoration.denoising import denoise, estimate_noise, measure_noise
from sparsight.coding.restoration.inpainting import inpaint
from sparsight.coding.restoration.noise import NoiseModel

__all__ = [
    "ImageCodes",
    "NoiseModel",
    "SparseDictionary",
    "decode",
    "denoise",
    "encode",
    "estimate_noise",
    "inpaint",
    "learn",
    "measure_noise",
    "sparse_encode",
]
