"""The `[[device]]` tables of a site file."""

from drivers.settings.channels import ChannelSpec
from drivers.settings.checks import check_devices
from drivers.settings.devices import Device

__all__ = ["ChannelSpec", "Device", "check_devices"]
