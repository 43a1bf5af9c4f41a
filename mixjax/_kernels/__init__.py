"""The mathematics: psi, its roots, the margin, posteriors and the convexity gap."""
