"""The package behind bench/run."""
