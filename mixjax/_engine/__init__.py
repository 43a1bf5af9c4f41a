"""How a kernel runs: sources, tiles, back ends, compiling, precision, sharding and tuning."""
