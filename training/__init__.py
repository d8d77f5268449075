"""Calibration, synthetic data, training and benchmarks."""
