"""What a configuration holds."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from flowtactic.addresses import Network, parse_networks
from flowtactic.behaviours import catalogue
from flowtactic.behaviours.behaviour import Behaviour
from flowtactic.config.suppression import Suppression
from flowtactic.config.values import Networks

VERSION = 1

# Added to the weight of each incident's evidence, of which an alert needs 4.
SENSITIVITIES = {"low": -1.0, "normal": 0.0, "high": 0.5}


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings of one TOML file, from `load_config`. `Config()` changes nothing."""

    version: int = VERSION
    home_net: Networks = Networks()
    sensitivity: Literal["low", "normal", "high"] = "normal"
    suppress: tuple[Suppression, ...] = ()
    # Those whose settings are changed.
    behaviour: tuple[Behaviour, ...] = ()

    def networks(self, home_net: str | Iterable[str] = ()) -> tuple[Network, ...]:
        """The home networks. Any that are given here replace the file's."""
        return parse_networks(home_net) or self.home_net.items

    @property
    def behaviours(self) -> dict[str, Behaviour]:
        return catalogue() | {each.name: each for each in self.behaviour}
