"""Types and allowed values of the settings that no branch owns. The defaults are in `conf/`."""
