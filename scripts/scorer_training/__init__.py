"""Training of the open-set scorer on episodes drawn from public corpora."""
