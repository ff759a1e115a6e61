"""B-spline MLEM."""
