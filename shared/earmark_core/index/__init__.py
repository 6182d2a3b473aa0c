"""A published model (a manifest, its shards and its classifier), and the queries put to one."""
