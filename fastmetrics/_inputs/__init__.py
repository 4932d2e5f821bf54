"""Turns whatever the caller holds into checked views."""
