"""The lifecycle of a run, its provenance, sweeps and the leaderboard."""
