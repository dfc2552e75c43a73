"""From a suite to its tasks, and from those to jobs with an identity."""
