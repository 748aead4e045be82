"""The branches (base models), their registry, their ensemble, and the saved format."""
