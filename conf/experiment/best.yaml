# @package _global_
# A fine-tuned transformer and an ensemble of LSTMs, beside the n-grams.
defaults:
  - /model/pretrained@model  # model.pretrained=null omits this branch and its download
  - override /model: hybrid

model:
  name: best
  lstm:
    members: 3
  ngram:
    iterations: 20
  pretrained:
    layers: 5  # of MiniLM's 6, which keeps the run within 15 minutes on two cores
trainer:
  token_budget: 1200000
