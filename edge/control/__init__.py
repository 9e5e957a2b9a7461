"""The Unix socket by which commands reach a running daemon: one JSON object a line, each way."""
