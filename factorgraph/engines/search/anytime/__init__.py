"""Searches that can be stopped at any time, and then have bounds on their answer."""
