# An ensemble of the built-in branches (base models) that suit the corpus:
#   style  if examples average 60 tokens or more, or are passages of documents
#   ngram  if they average under 200 tokens, or there are over 4,000 works
#   lstm   if they average under 60 tokens, and there are at least 8,000
defaults:
  - style
  - ngram
  - lstm
  - _self_

name: auto
choose: true  # false: train them all
style:
  scorer_works: 100
