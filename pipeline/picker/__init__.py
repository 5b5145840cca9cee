"""The page on which a user marks examples, and its server."""
