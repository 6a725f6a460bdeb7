"""Cooperative leases. A fencing token is the sequence number of the commit that granted it."""
