"""Saved fits, and the upgrades of old formats."""
