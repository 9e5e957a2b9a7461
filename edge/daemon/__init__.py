"""The tick loop and what surrounds it: clocks, health, the control socket and systemd."""
