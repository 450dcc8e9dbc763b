"""An ARIMA filter in front of one decision tree per tactic."""
