# @package _global_
# N-grams alone, and fewer of them.
defaults:
  - override /model: ngram

model:
  name: fast
  ngram:
    characters: 4
    lean: true
    iterations: 10
