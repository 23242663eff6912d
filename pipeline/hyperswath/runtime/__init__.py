"""Where work runs: schedulers, devices and memory."""
