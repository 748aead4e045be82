"""Normalization, tokenization, passages and n-grams. Only `tensor_ops` imports TensorFlow."""
