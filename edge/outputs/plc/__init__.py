"""The read-only Modbus TCP server, from which a PLC reads a site like a real probe."""
