"""The policy and certificate in force, which are read again on request or when a file changes."""

import logging
import re
import ssl
import time
from itertools import chain
from pathlib import Path

from gateway.engine.rules import Guard
from gateway.engine.teams import Teams
from gateway.errors import SetupError
from gateway.policy.load import files_of, load_policy
from gateway.policy.model import Policy
from gateway.server import clouds, upstream
from gateway.server.exposure import check_exposure
from gateway.server.failures import describe
from gateway.server.settings import Settings

POLL_SECONDS = 0.5
_RETRY_SECONDS = 10
_RETIRED_KEYS_KEPT = 64
_SAYS_SOMETHING = re.compile(r"^[ \t]*(?!---|\.\.\.)[^\s#]|^--- +[^\s#]", re.MULTILINE)

Stamps = dict[Path, tuple[int, ...]]

log = logging.getLogger("gateway.reload")


class Configuration:
    def __init__(self, settings: Settings, policy: Policy) -> None:
        """`policy` has been through `checked`."""
        self.settings = settings
        self._retired_keys: list[str] = []
        """A key that was rotated out often works for a while longer, so it stays masked."""
        self.teams = self._teams(policy, None)
        self.tls = _tls(settings)
        self.asked = False
        """Set to have the files read whether or not they have changed."""
        self.is_current = True
        """False while the files hold something that was refused."""
        self._refusal, self._tried = "", 0.0
        self._loaded = self._seen = _stamps(self._files(policy))

    @property
    def guard(self) -> Guard:
        return self.teams.default.whole

    def is_due(self) -> bool:
        """A changed file must stay as it is for one poll: half a policy may well be valid."""
        before, self._seen = self._seen, _stamps(list(self._loaded))
        # What was wrong may be in a file that only the refused policy names.
        is_retry = not self.is_current and time.monotonic() > self._tried + _RETRY_SECONDS
        return self.asked or (self._seen == before and (is_retry or self._seen != self._loaded))

    def reload(self) -> None:
        """This may take seconds. Whatever goes wrong, what is in force stays in force."""
        stamps = _stamps(list(self._loaded))
        already_said = "" if self.asked or stamps != self._loaded else self._refusal
        self.asked = self.is_current = False
        self._loaded = stamps
        try:
            self._take_up_files()
        except Exception as error:
            self._refusal = str(error) if isinstance(error, SetupError) else describe(error)
            said = f"Not reloaded; the previous policy stays in force. {self._refusal}"
        else:
            said = self._refusal = "\n".join(self.teams.problems)
        self.is_current, self._tried = not self._refusal, time.monotonic()
        if self.is_current:
            log.info("Reloaded.")
        elif self._refusal != already_said:
            log.error("%s", said)

    def _take_up_files(self) -> None:
        settings, policy = self.settings, self.guard.policy
        if settings.policy:
            policy = checked(load_policy(settings.policy), settings)
            own_file = files_of(settings.policy, policy)[0]
            is_empty = not _SAYS_SOMETHING.search(own_file.read_text(encoding="utf-8-sig"))
            if is_empty and policy != self.guard.policy:
                raise SetupError(f"{own_file}: is empty, as if writing it had failed.")
        retired = dict.fromkeys(self.guard.policy.held_keys + self._retired_keys)
        in_force = set(policy.held_keys)
        self._retired_keys = [key for key in retired if key not in in_force][:_RETIRED_KEYS_KEPT]
        teams = self._teams(policy, self.teams)
        if _tls(settings):  # tried on a spare context, since a failed load spoils the one in use
            _tls(settings, self.tls)
        self.teams = teams
        self._loaded = {
            file: self._loaded.get(file, stamp)
            for file, stamp in _stamps(self._files(policy)).items()
        }

    def _teams(self, policy: Policy, earlier: Teams | None) -> Teams:
        settings = self.settings
        own_keys = [*settings.master_keys()(), *filter(None, [settings.inspector_key])]
        teams = Teams(policy, own_keys + self._retired_keys, earlier)
        for sentence in teams.observing():
            if not earlier or sentence not in earlier.observing():
                log.warning("%s", sentence)
        return teams

    def _files(self, policy: Policy) -> list[Path]:
        settings = self.settings
        keys = (settings.master_keys().file, settings.next_key_file)
        others = filter(None, (settings.tls_cert, settings.tls_key, *keys))
        clients = (files_of(None, own.whole.policy) for own in self.teams.own.values() if own)
        return [*files_of(settings.policy, policy), *chain(*clients), *others]


def checked(policy: Policy, settings: Settings) -> Policy:
    """The policy with the flags merged in, if it is safe to serve with them."""
    if settings.upstream:
        policy = policy.changed(upstream=settings.upstream)
    check_exposure(policy, settings.host)
    upstream.check(policy)
    for entry in policy.upstreams:
        clouds.check_installed(entry)
    return policy


def _stamps(files: list[Path]) -> Stamps:
    return {file: _stamp(file) for file in files}


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _tls(settings: Settings, context: ssl.SSLContext | None = None) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        if settings.tls_key:
            raise SetupError("--tls-key needs --tls-cert.")
        return None
    context = context or ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except ssl.SSLError:
        raise SetupError(
            f"Cannot serve TLS with {settings.tls_cert}. --tls-cert takes a PEM certificate, and"
            " --tls-key its PEM key, with no passphrase."
        ) from None
    except OSError as error:
        raise SetupError(f"Cannot read --tls-cert or --tls-key: {error.strerror}.") from None
    return context
