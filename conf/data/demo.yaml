# @package _global_
# A small, model-written corpus inside the package.
data:
  name: demo
  folds: 1
  test_size: 0.15
  validation_size: 0.2
trainer:
  keep_networks: true  # The n-grams alone would do, but the demo shows the whole pipeline.
