"""What the end-to-end tests, the VM test and the benchmarks share."""
