"""Results on disk: their codec, migrations, run folders and sweeps."""
