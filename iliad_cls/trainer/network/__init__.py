"""The training loop of the Keras branches, with its optimizer and checkpoints."""
