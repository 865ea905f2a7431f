"""The manual is held to the code: its commands are run, and its tables are compared with what they describe."""
