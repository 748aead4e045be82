"""Helper functions shared by the tests. Fixtures are in conftest.py."""
