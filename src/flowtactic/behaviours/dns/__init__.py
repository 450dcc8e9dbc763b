"""Behaviours that show in DNS queries."""
