name: character
size: 8000  # maximum number of distinct characters
