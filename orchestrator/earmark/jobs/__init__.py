"""Jobs: their records, the leases on them, and the driver that runs their tasks."""
