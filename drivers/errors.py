"""The error that a user can mend."""


class DeviceError(Exception):
    """A device or emulator cannot be set up as asked. The message names the cause and the way out."""
