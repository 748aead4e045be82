# A short search. Settings of a branch that the model lacks are left out.
defaults:
  - grid
  - _self_

name: quick
trials: 8
space:
  trainer.learning_rate: tag(log, interval(0.001, 0.03))
  model.lstm.token_dropout: interval(0.0, 0.5)
  model.style.ridge: tag(log, interval(0.03, 3))
  model.ngram.cost: tag(log, interval(0.2, 5))
