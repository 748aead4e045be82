"""Linear classifiers over word and character n-grams."""
