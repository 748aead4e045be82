# @package _global_
# The model of TensorFlow's "Load text" tutorial, with this trainer's row-wise embedding
# updates and decaying learning rate.
defaults:
  - override /model: lstm
  - override /encoder: word

encoder:
  alphanumeric: true
  min_count: 1
model:
  name: tutorial
  lstm:
    embedding_size: 64
    units: 64
    pooling: [last]
    dense: [64, 64]
    subwords: false
    token_dropout: 0.0
trainer:
  epochs: 3
  batch_size: 64
  learning_rate: 0.003
  embedding_boost: 30
