# The file at table.path, with its rows taken as the population.
_target_: table
