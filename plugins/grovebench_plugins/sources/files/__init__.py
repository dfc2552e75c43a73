"""Users' own tables: from a file to cells, to named columns, to typed columns, to a task."""
