"""Ridge regression on several views of a passage, most of them independent of its topic."""
