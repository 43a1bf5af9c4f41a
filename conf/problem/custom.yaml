# Your own function of n. Add its keyword arguments with +problem.NAME=VALUE.
_target_: ???
vary: []
