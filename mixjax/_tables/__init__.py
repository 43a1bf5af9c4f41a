"""From a user's file or data frame to a named loss matrix."""
