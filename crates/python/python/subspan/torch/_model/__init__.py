"""The user's model: its private copy, the checks that it must pass, and its identity."""
