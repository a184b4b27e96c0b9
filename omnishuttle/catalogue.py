"""Finding configs and options on Hydra's search path, without touching Hydra's global state."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.utils import get_object
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from components.errors import InputError

CONF = Path(__file__).resolve().parent.parent / "conf"
Option = dict[str, Any]  # {"name": the option's file name, **its values}; never a class path

OmegaConf.register_new_resolver("by_experts", lambda boundary, one, two: one if boundary is None else two, replace=True)


def unset_keys(value: Any, path: str = "") -> Iterator[str]:
    if value == "???":
        yield path.lstrip(".")
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from unset_keys(item, f"{path}.{key}")


def as_option(name: str, config: Mapping[str, Any]) -> Option:
    return {"name": name, **{key: value for key, value in config.items() if key != "_target_"}}


@dataclass(frozen=True)
class Catalogue:
    """The built-in `conf/`, then the user's own folders (`file://` or `pkg://` addresses, or plain paths)."""

    search_path: tuple[str, ...] = ()

    def loader(self) -> ConfigLoaderImpl:
        setup_globals()
        path = create_config_search_path(str(CONF))
        for entry in self.search_path:
            path.prepend("user", entry, anchor=SearchPathQuery(provider="schema"))  # Hydra wants its schemas last
        return ConfigLoaderImpl(path)

    def names(self, group: str) -> list[str]:
        return self.loader().get_group_options(group)

    def compose(
        self, name: str, overrides: Sequence[str] = (), only: Sequence[str] = ()
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """A config as plain data, and the option that was chosen in each group."""
        config, choices = self.unresolved(name, overrides)
        config = OmegaConf.masked_copy(config, list(only)) if only else config
        try:
            return OmegaConf.to_container(config, resolve=True, throw_on_missing=True), choices  # type: ignore[return-value]
        except OmegaConfBaseException as error:
            missing = list(unset_keys(OmegaConf.to_container(config)))
            cause = f"{missing[0]}: needs a value; add {missing[0]}=..." if missing else str(error).splitlines()[0]
            raise InputError(cause) from error

    def unresolved(self, name: str, overrides: Sequence[str] = ()) -> tuple[DictConfig, dict[str, str]]:
        try:
            config = self.loader().load_configuration(name, list(overrides), RunMode.RUN, from_shell=False)
        except HydraException as error:
            raise InputError(" ".join(str(error).split("Config search path")[0].split())) from error
        choices = dict(config.hydra.runtime.choices)
        with open_dict(config):
            del config["hydra"]
        return config, choices

    def entry(self, group: str, name: str) -> dict[str, Any]:
        """One option's file as written, with its interpolations left alone."""
        loader = self.loader()
        if not re.fullmatch(r"[\w.-]+", name) or not loader.repository.config_exists(f"{group}/{name}"):
            known = ", ".join(self.names(group))
            raise InputError(f"{group}={name}: no such option (there are {known}); add yours with --config-dir")
        found = loader.repository.load_config(f"{group}/{name}.yaml")
        assert found is not None
        config = self.unresolved(f"{group}/{name}")[0][group] if found.defaults_list else found.config
        return dict(OmegaConf.to_container(config))  # type: ignore[arg-type]

    def entries(self, options: Mapping[str, Any], groups: Sequence[str]) -> list[dict[str, Any]]:
        """The files of the options that are chosen in those groups."""
        return [self.entry(group, str(options[group].get("name"))) for group in groups]

    def factory(self, group: str, option: Option) -> Callable[..., Any]:
        """The option's class with its values bound. Only the option's own file can name the class."""
        values = dict(option)
        name = str(values.pop("name", None))
        path = self.entry(group, name).get("_target_")
        try:
            target = get_object(str(path))
            signature(target).bind_partial(**values)
        except (ImportError, ValueError, TypeError) as error:
            raise InputError(f"{group}={name}: cannot build {path}: {str(error).splitlines()[0]}") from error
        return partial(target, **values)
