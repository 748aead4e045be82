"""Verifying one author, and exploring a corpus. Neither needs a run, or TensorFlow."""
