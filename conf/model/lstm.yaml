name: lstm
lstm:
  cell: lstm            # lstm or gru
  window_tokens: null   # longest sequence; longer texts are split. null: 48, or 256 characters
  vectors: null         # a GloVe, word2vec or fastText text file that initializes the embedding
  embedding_size: 48
  units: 48
  layers: 1
  bidirectional: true
  pooling: [max, last]  # any of max, sum, mean, last
  dense: []             # widths of the hidden layers after pooling
  subwords: true        # add each token's lower case, prefix, suffix and shape
  token_dropout: 0.33   # fraction of tokens and sub-word features masked in training
  dropout: 0.0          # between the layers
  members: 1            # more than 1: an ensemble, averaged
