"""The tests of bench/run, which ctest runs."""
