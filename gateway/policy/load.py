"""Loads a policy. Whatever is wrong with it is a SetupError that gives file, line and a remedy."""

import os
from pathlib import Path

from gateway.errors import SetupError
from gateway.policy.checks import References
from gateway.policy.classes import class_problems, classes_in_force, with_values
from gateway.policy.document import Document, suggest
from gateway.policy.model import Policy
from gateway.policy.readers import reader_problems, with_paths
from gateway.policy.shape import fit
from gateway.policy.slips import text_problems

_PACKAGE = Path(__file__).parent.parent
# A wheel has the presets inside the package, and a checkout has them beside it.
_PRESET_FOLDERS = (_PACKAGE / "policies", _PACKAGE.parent / "policies")


def load_policy(source: str | None) -> Policy:
    """From a file or a preset's name. With neither: the built-in classes and no bindings."""
    if source is None:
        return parse_policy("")
    path = _locate(source)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"{path}: cannot be read: {error.strerror}.") from None
    return parse_policy(text, str(path), path.parent)


def parse_policy(text: str, origin: str = "policy", folder: Path = Path()) -> Policy:
    """`origin` names the text in messages, and the paths in it start at `folder`."""
    document = Document(text, origin, folder)
    written = fit(document)
    policy = written.model_copy(update={"classes": classes_in_force(written)})
    problems = list(text_problems(document.data, (), document.expanded)) or [
        *class_problems(written, policy),
        *reader_problems(policy),
        *References(written, policy).problems(),
    ]
    if problems:
        raise document.error(problems)
    classes = {
        name: with_values(name, rule, folder, document) for name, rule in policy.classes.items()
    }
    ca_file = policy.ca_file and str(folder / os.path.expanduser(policy.ca_file))
    loaded = {"classes": classes, "ca_file": ca_file, "included_files": tuple(document.files)}
    return policy.model_copy(update=loaded | with_paths(policy, folder))


def files_of(source: str | None, policy: Policy) -> list[Path]:
    """The files that a loaded policy was read from: its own, then those that it names."""
    own = [] if source is None else [_locate(source)]
    lists = [Path(rule.values_file.path) for rule in policy.classes.values() if rule.values_file]
    return list(dict.fromkeys(own + lists + list(map(Path, policy.included_files))))


def presets() -> dict[str, Path]:
    folder = next(filter(Path.is_dir, _PRESET_FOLDERS), _PRESET_FOLDERS[0])
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def _locate(source: str) -> Path:
    path = Path(os.path.expanduser(source))
    if source in presets() and not os.path.isfile(path):
        return presets()[source]
    if not os.path.exists(path):
        raise SetupError(f"{source}: no such policy file or preset. {suggest(source, presets())}")
    return path
