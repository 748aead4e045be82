name: style
style:
  # Feature sets.
  # null: characters, letters, vocabulary, frequent, function, distorted, shapes and subject; with
  # 200 works or more, subject_characters too. There are also words, endings and skeleton.
  views: null
  commonest_words: null  # N: only the frequencies of the N commonest words, in place of the views
  names: true            # false: names are masked in every view
  punctuation: true      # false: it is dropped from every view
  features: 20000        # maximum n-grams per view; tripled for subject with 200 works or more
  ridge: 0.3             # L2 regularization strength
  passages: 4000         # maximum training passages, balanced across authors and works
  # The ensemble's part in `probabilities` is works / (works + scorer_works); the pretrained open-set
  # scorer has the remainder. It has none with 200 works, or if the features above are restricted.
  scorer_works: 0
