"""A user's own Keras model."""
