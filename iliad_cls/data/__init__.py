"""The documented steps: load, encode and pad. Knows no model."""
