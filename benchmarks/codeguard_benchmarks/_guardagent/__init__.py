"""What the two benchmarks of GuardAgent (Xiang et al., ICML 2025) share."""
