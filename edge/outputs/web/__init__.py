"""The live page, the Prometheus metrics and the health check, on one port."""
