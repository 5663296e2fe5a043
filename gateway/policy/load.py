"""Loads a policy. Whatever is wrong with it is a SetupError that gives file, line and a remedy."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gateway.errors import SetupError
from gateway.policy.checks import References
from gateway.policy.classes import class_problems, classes_in_force, with_values
from gateway.policy.document import Document, Problem, suggest
from gateway.policy.layers import loosenings, overlaid, under_globs
from gateway.policy.model import Policy
from gateway.policy.readers import reader_problems, with_paths
from gateway.policy.shape import fit
from gateway.policy.slips import text_problems

_PACKAGE = Path(__file__).parent.parent
# A wheel has the presets inside the package, and a checkout has them beside it.
_PRESET_FOLDERS = (_PACKAGE / "policies", _PACKAGE.parent / "policies")


class Source(NamedTuple):
    text: str
    origin: str
    """Names the text in messages."""
    folder: Path
    """Where the paths in it start."""


def load_policy(source: str | None) -> Policy:
    """From a file or a preset's name. With neither: the built-in classes and no bindings."""
    return parse_policy("") if source is None else parse_policy(*read_source(source))


def parse_policy(text: str, origin: str = "policy", folder: Path = Path()) -> Policy:
    return _loaded(Source(text, origin, folder), None, ())


def client_policy(deployment: Policy, client: str, source: Source | None) -> Policy:
    """The deployment's policy with a client's own added to it."""
    if (enforce := deployment.clients[client].enforce) is not None:
        deployment = deployment.changed(enforce=enforce)
    return _loaded(source, deployment, ()) if source else deployment


def read_source(source: str) -> Source:
    path = _locate(source)
    try:
        return Source(path.read_text(encoding="utf-8-sig"), str(path), path.parent)
    except UnicodeDecodeError:
        raise SetupError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"{path}: cannot be read: {error.strerror}.") from None


def files_of(source: str | None, policy: Policy) -> list[Path]:
    """The files that a loaded policy was read from: its own, then those that it names."""
    own = [] if source is None else [_locate(source)]
    clients = [client.policy for client in policy.clients.values() if client.policy]
    return list(dict.fromkeys([*own, *map(Path, [*policy.included_files, *clients])]))


def _loaded(source: Source, deployment: Policy | None, extended_by: tuple[str, ...]) -> Policy:
    document = Document(*source)
    own = fit(document)
    _raise(document, text_problems(document.data, (), document.expanded))
    base = _base_of(own, source, document, deployment, extended_by) or deployment
    if deployment:
        _raise(document, loosenings(deployment, set(deployment.as_written.classes), own))
        own = under_globs(deployment, own)
    written = overlaid(base.as_written, own) if base else own
    policy = written.model_copy(update={"classes": classes_in_force(written)})
    _raise(
        document,
        [
            *class_problems(written, policy),
            *reader_problems(policy),
            *References(written, policy).problems(),
        ],
    )
    return _with_files(written, policy, source.folder, document, base)


def _base_of(
    own: Policy,
    source: Source,
    document: Document,
    deployment: Policy | None,
    chain: tuple[str, ...],
) -> Policy | None:
    if own.extends is None:
        return None
    path, chain = _beside(own.extends, source.folder), (*chain, os.path.realpath(source.origin))
    try:
        if os.path.realpath(path) in chain:
            raise SetupError("that file extends this one. Take `extends` out of one of them.")
        base = read_source(path)
    except SetupError as error:
        raise document.error(
            [Problem(("extends",), f"`extends` cannot be used: {error}")]
        ) from None
    document.files.append(path)
    return _loaded(base, deployment, chain)


def _with_files(
    written: Policy, policy: Policy, folder: Path, document: Document, base: Policy | None
) -> Policy:
    """With the values that its files hold, and with paths that no longer depend on its folder."""
    classes = {n: with_values(n, rule, folder, document) for n, rule in policy.classes.items()}
    lists = [rule.values_file.path for rule in classes.values() if rule.values_file]
    located = with_paths(policy, folder) | {
        "ca_file": policy.ca_file and str((folder / os.path.expanduser(policy.ca_file)).absolute()),
        "clients": {
            name: client.model_copy(
                update={"policy": client.policy and _beside(client.policy, folder)}
            )
            for name, client in policy.clients.items()
        },
        "included_files": (*document.files, *lists, *(base.included_files if base else ())),
    }
    read = {
        name: rule.model_copy(update={"values": classes[name].values, "values_file": None})
        if name in classes and classes[name].values
        else rule
        for name, rule in written.classes.items()
    }
    written = written.model_copy(update=located | {"classes": read})
    return policy.model_copy(update=located | {"classes": classes}).loaded_from(written)


def _raise(document: Document, problems: Iterable[Problem]) -> None:
    if problems := list(problems):
        raise document.error(problems)


def _beside(name: str, folder: Path) -> str:
    """The file that a policy names, or else the preset."""
    path = (folder / os.path.expanduser(name)).absolute()
    return str(presets()[name] if name in presets() and not path.is_file() else path)


def presets() -> dict[str, Path]:
    folder = next(filter(Path.is_dir, _PRESET_FOLDERS), _PRESET_FOLDERS[0])
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def _locate(source: str) -> Path:
    path = Path(os.path.expanduser(source))
    if source in presets() and not os.path.isfile(path):
        return presets()[source]
    if not os.path.exists(path):
        raise SetupError(
            f"{source}: no such policy file or preset. {suggest(path.name, presets())}"
        )
    return path
