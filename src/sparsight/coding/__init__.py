"""Sparse coding: signals as sums of a few atoms from a learned dictionary."""

from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.encoding import sparse_encode

__all__ = ["SparseDictionary", "sparse_encode"]
