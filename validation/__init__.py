"""Scripts that measure how close the results come to a known truth."""
