"""The commands: config in, library calls, results out. Nothing else imports this package."""
