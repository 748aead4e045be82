"""The base class and storage layout of the Keras branches."""
