"""The methods that laboratories and reviewers know: GRAVEL, MAXED, iterative Bayes and Tikhonov.

Each is a solver for one ``System``. The start, the errors and the result are ``task``'s, for all.
"""
