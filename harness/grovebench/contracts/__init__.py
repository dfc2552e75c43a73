"""What a plugin sees. Nothing here imports a numerical library."""
