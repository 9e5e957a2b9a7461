"""The error that a user can mend."""


class InputError(Exception):
    """A mistake in a file or an option. The message names the file, the place, the cause and the way out."""
