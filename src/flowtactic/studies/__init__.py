"""Reproductions of five papers, each under its own protocol and under a sound one."""
