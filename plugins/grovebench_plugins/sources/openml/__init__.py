"""OpenML, through its own client and a cache of ours."""
