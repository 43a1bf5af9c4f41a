"""The rate experiment: Monte Carlo, slopes and pooling over seeds."""
