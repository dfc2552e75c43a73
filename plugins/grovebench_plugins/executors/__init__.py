"""Ways to reach other machines."""
