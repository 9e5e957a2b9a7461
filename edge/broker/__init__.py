"""The connection to the MQTT broker, and store-and-forward over it."""
