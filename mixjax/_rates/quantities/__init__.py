"""From what the replicates gave to the rows that are stored, with a file for each kind of quantity."""
