"""End-to-end benchmarks of iliad-cls against peer implementations."""
