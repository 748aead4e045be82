name: word
size: 30000          # maximum size of a learned vocabulary
alphanumeric: false  # true: the tutorial's tokens, without punctuation
