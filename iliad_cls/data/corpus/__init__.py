"""Examples, authors and works: reading, checking and splitting them."""
