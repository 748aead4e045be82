# A text dataset of TensorFlow Datasets, by name or directory, with its own splits.
name: tfds
dataset: ???
