"""The code that runs inside a worker process, next to the model."""
