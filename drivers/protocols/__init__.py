"""Protocols as pure logic: bytes in, bytes and numbers out, with no I/O and no clock."""
