"""Bytes to readings: protocol codecs, their transports, device profiles and emulators."""
