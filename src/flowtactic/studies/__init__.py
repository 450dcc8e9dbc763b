"""The published methods, each under its paper's protocol and under a sound one."""
