defaults:
  - quick
  - _self_

name: thorough
trials: 60
space:
  trainer.batch_size: choice(64, 128, 256)
  trainer.embedding_boost: tag(log, interval(5, 100))
  model.lstm.embedding_size: choice(32, 48, 64, 96)
  model.lstm.units: choice(32, 48, 64, 96)
  model.lstm.dropout: interval(0.0, 0.4)
  model.ngram.smoothing: tag(log, interval(0.05, 2))
  model.ngram.characters: range(3, 7)
