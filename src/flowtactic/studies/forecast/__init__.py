"""The forecasting paper's experiments, under its own protocol and under a sound one."""
