"""Models beside listeners, on a user's own trials."""
