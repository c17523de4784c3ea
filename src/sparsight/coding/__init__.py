"""Sparse coding: signals and images as sums of a few atoms from a learned dictionary."""

from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.encoding import sparse_encode
from sparsight.coding.images import ImageCodes, decode, encode, learn
from sparsight.coding.noise import estimate_noise
from sparsight.coding.restore import denoise, inpaint

__all__ = [
    "ImageCodes",
    "SparseDictionary",
    "decode",
    "denoise",
    "encode",
    "estimate_noise",
    "inpaint",
    "learn",
    "sparse_encode",
]
