"""Results as frozen, typed data. They compute nothing and draw nothing."""
