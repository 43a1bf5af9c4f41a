"""Playing a learner, and combining forecasts with one."""
