"""The public calls that compute, store and draw, and the results that they return."""
