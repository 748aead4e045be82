"""Pages, figures and TensorBoard."""
