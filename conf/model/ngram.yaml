name: ngram
ngram:
  characters: null  # longest character n-gram; null: 5 on lines, 4 on passages
  words: null       # longest word n-gram; null: 3 on lines, 2 on passages
  skips: null       # maximum gap of a skip-gram, in words; null: 2 on lines, 0 on passages
  min_texts: 2      # n-grams in fewer training texts are dropped
  views: null       # any of tfidf, zscore, nbsvm, bayes; null: all, but zscore only on passages
  lean: false       # true: views=null selects only the one SVM that suits the texts' length
  cost: 1.0         # the SVMs' C, as a multiple of each view's base value
  smoothing: 0.25   # added to each count, for the naive-Bayes ratios
  iterations: 14    # of the SVM solver
