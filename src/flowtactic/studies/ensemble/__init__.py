"""The Ford-CSWV ensemble."""
