"""One life of the engine on this node: check, wait for the group, start, watch, and leave nothing behind."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import sys
import threading
from dataclasses import replace
from typing import Callable

from ...contract import files
from ...contract.launch import Launch, Ray, flag_words
from ...contract.status import STAGED, Staged
from ..accelerators import readiness
from ..engine import keys, prompts, secret_variables
from ..engine.api import Api
from ..engine.logs import Log, run_begins
from ..engine.model_flags import needed_flags
from ..host.folder import Folder
from ..report import Refusal
from ..weights import inspect
from .environment import engine_environment, secrets_in, vllm_version
from .gate import Gate
from .guarding import can_guard, guarded_flags
from .interface import require_interface
from .model_view import build_view
from .output import Output
from .processes import Processes
from .ray_ranks import RayRanks

_RECHECK_SECONDS = 2
_WATCH_SECONDS = 0.2
# How long processes get between SIGTERM and SIGKILL, by the order's `how`.
_GRACE_SECONDS = {"gently": 15, "now": 1, "with-stacks": 1}


class Run(threading.Thread):
    """Its phases: checking, blocked, ready, running, exited, stopping."""

    def __init__(
        self,
        run: str,
        launch: Launch,
        fresh: bool,
        folder: Folder,
        log: Log,
        zipapp: str,
        changed: Callable[[], None],
    ) -> None:
        super().__init__(daemon=True)
        self.id, self.launch = run, launch
        self.phase = "checking"
        self.gate: Gate | None = None
        self._keys: list[str] = []
        self.vllm: str | None = None
        self._fresh, self._zipapp = fresh, zipapp
        self._folder, self._log, self._changed = folder, log, changed
        self._detail, self._how = "", "now"
        self._told, self._stopped = threading.Event(), threading.Event()
        self._output = Output(log)
        self._processes = Processes(self._output)
        self._ray_ranks = RayRanks()

    @property
    def detail(self) -> str:
        return (self._output.stage if self.phase == "running" else "") or self._detail

    @property
    def activity(self) -> int:
        """Changes while the engine is getting somewhere."""
        return self._output.news + self._processes.disk_work

    @property
    def may_have_failed(self) -> bool:
        """A node is not told why its run ends, but only a planned stop is gentle."""
        return self._how != "gently"

    def api(self) -> Api:
        key, token = next(iter(self._keys), None), self.gate.probe_token if self.gate else ""
        return Api(self.launch.flags or {}, key, self.vllm, token, self.launch.model)

    def lacks_new_keys(self) -> bool:
        """Whether it takes a restart to bring them to the engine."""
        return bool(self._keys) and not self.gate and self._keys != keys.accepted(self._folder)

    def go(self) -> None:
        self._told.set()

    def stop(self, how: str) -> None:
        if not self._stopped.is_set():
            self._how = how if how in _GRACE_SECONDS else "now"
            self._stopped.set()
            self._told.set()

    def run(self) -> None:
        try:
            env = self._wait_until_fit()
            self._told.wait()
            if env and not self._stopped.is_set():
                self._serve(env)
        except Exception as error:
            self._exited(f"the engine could not be started: {error}")
        self._stopped.wait()
        self._enter("stopping")
        if self._how == "with-stacks":
            self._processes.dump_stacks(self._log)
        self._processes.end_all(_GRACE_SECONDS[self._how])
        if self.gate:
            self.gate.discard()
        self._hand_over_cache()
        # Late enough that the loop finds this thread ended.
        threading.Timer(0.005, self._changed).start()

    def _wait_until_fit(self) -> dict[str, str] | None:
        """Devices and mounts can appear late in a boot."""
        self._log.note(f"{run_begins(self.id)}, revision {self.launch.revision}")
        while not self._stopped.is_set():
            try:
                env = self._prepare()
            # Whatever it is: the head waits for a node that is not ready, and never asks it again.
            except Exception as error:
                expected = isinstance(error, (Refusal, OSError))
                problem = str(error) if expected else f"a check failed: {error!r}"
                if problem != self._detail:
                    self._log.note(f"cannot start: {problem}")
                self._enter("blocked", problem)
                self._stopped.wait(_RECHECK_SECONDS)
            else:
                self._enter("ready")
                return env
        return None

    def _prepare(self) -> dict[str, str]:
        launch = self.launch
        self._processes.end_all(0)
        require_interface(launch)
        waived = (self._folder.load(STAGED) or Staged()).waived
        unfit = readiness.prepare(
            self._folder, launch.platform, launch.cards, launch.fabric_tls, launch.uses_fabric, waived
        )
        problems = [unfit] if unfit else inspect.problems(launch.model.path)
        problems += [text for one in launch.model.adapters for text in inspect.adapter_problems(one.path)]
        if problems:
            raise Refusal("; ".join(problems[:3]))
        if self._fresh:
            shutil.rmtree(self._folder.path / files.CACHE, ignore_errors=True)
        self._folder.make(files.CACHE)
        build_view(self._folder, launch)
        secret_variables.take_new(self._folder, launch.revision)
        env = engine_environment(self._folder, launch)
        self._keys = [env["VLLM_API_KEY"], *keys.accepted(self._folder)[1:]] if launch.api_key else []
        if can_guard(self._folder, launch, env):
            self.gate = self.gate or Gate()
            env.update(self.gate.variables)
        self._output.secrets = [*secret_variables.to_mask(self._folder), *secrets_in(env)]
        self._mask_new_keys()
        self.vllm = vllm_version(env)
        self._output.hides_requests = prompts.may_log_unasked(launch.flags or {}, self.vllm)
        return env

    def _serve(self, env: dict[str, str]) -> None:
        self._enter("running", "starting")
        if self.launch.ray and not self._start_ray(self.launch.ray, env):
            return
        if self.launch.flags is not None:
            self._enter("running", "starting vLLM")
            flags = prompts.quiet_flags(self.launch.flags, self.vllm)
            if flags != self.launch.flags:
                self._log.note(f"adding --{prompts.QUIET_FLAG}, as vLLM {self.vllm} would log every prompt")
            for name, value in needed_flags(self.launch.model, flags, self.vllm).items():
                self._log.note(f"adding {' '.join(flag_words(name, value))}, as the model's files need it")
                flags = {**flags, name: value}
            flags = guarded_flags(flags) if self.gate else flags
            self._processes.start("vllm", replace(self.launch, flags=flags).argv, env)
        self._watch()

    def _start_ray(self, ray: Ray, env: dict[str, str]) -> bool:
        members, is_head = self.launch.members, self.launch.role == "head"
        self._enter("running", "waiting for Ray's nodes")
        if is_head:
            self._processes.start("ray", ray.start, env)
        if not self._watch(until=lambda: _listens(members[0].address, ray.port)):
            return False
        if not is_head:
            self._processes.start("ray", ray.start, env)
            self._enter("running", "joining Ray")
            return True
        wanted = {"addresses": [member.address for member in members], "resources": ray.resources}
        argv = [sys.executable, self._zipapp, "wait-for-ray", json.dumps(wanted)]
        waiter = self._processes.start("the wait for Ray", argv, env, may_finish=True)
        return self._watch(until=lambda: waiter.returncode == 0)

    def _watch(self, until: Callable[[], bool] = lambda: False) -> bool:
        """False if the run ended first."""
        while not self._stopped.is_set():
            self._mask_new_keys()
            ended = self._processes.reap() or (self._ray_ranks.lost() if self.launch.ray else None)
            if ended:
                self._output.settle()
                self._exited(ended)
                return False
            if until():
                return True
            self._stopped.wait(_WATCH_SECONDS)
        return False

    def _mask_new_keys(self) -> None:
        """The longest first, since one may hold another."""
        with contextlib.suppress(OSError, ValueError):
            new = set(keys.accepted(self._folder) if self._keys else []) - set(self._output.secrets)
            if new:
                self._output.secrets = sorted([*self._output.secrets, *new], key=len, reverse=True)

    def _exited(self, reason: str) -> None:
        self._log.note(reason)
        self._enter("exited", reason)

    def _enter(self, phase: str, detail: str = "") -> None:
        self._detail, self.phase = detail, phase
        self._changed()

    def _hand_over_cache(self) -> None:
        if self._folder.path.exists() and self._folder.path.stat().st_uid != 0:
            for parent, folders, names in os.walk(self._folder.path / files.CACHE):
                for name in folders + names:
                    with contextlib.suppress(OSError):
                        self._folder.give_to_owner(os.path.join(parent, name))


def _listens(address: str, port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((address, port), timeout=1):
        return True
    return False
