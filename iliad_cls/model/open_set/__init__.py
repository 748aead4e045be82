"""Open-set attribution: whether any of the known authors wrote a text, whatever the branches."""
