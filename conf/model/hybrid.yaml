# An ensemble of the LSTM and the n-gram models, weighted on validation text.
defaults:
  - lstm
  - ngram
  - _self_

name: hybrid
