"""How a project says that its scripts are started: with which arguments, in which containers, under which limits."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from dllint.configs.containers.compose import compose_services
from dllint.configs.containers.container import NO_STARTUP, Container, Startup
from dllint.configs.containers.devcontainer import dev_containers
from dllint.configs.containers.docker_run import built_images, docker_run, read_options, subcommand
from dllint.configs.containers.dockerfile import read_dockerfile
from dllint.configs.containers.kubernetes import kubernetes_containers
from dllint.configs.files import ConfigFiles
from dllint.configs.launches import Launch, Reached, follow_command, follow_file, is_launch_file
from dllint.configs.resources import Limit, Limits, quantity, slurm_job
from dllint.configs.shell import Command
from dllint.project.source import UnreadableFile


class Deployment:
    """A file that cannot be read starts nothing, and gives no message: it may have nothing to do with training."""

    def __init__(self, files: ConfigFiles) -> None:
        self.files = files
        self._launch_files = [file for file in files.names if is_launch_file(file)]
        self._followed: dict[str, Reached] = {}
        self._launches: dict[str, list[Launch]] = {}

    def launches(self, script: str) -> list[Launch]:
        """The commands that start this Python file, in launch files and in containers."""
        if script not in self._launches:
            reached = [*map(self._follow, self._leading_to(script)), *(found for _, found in self.containers)]
            self._launches[script] = [launch for each in reached for launch in each.launches if launch.script == script]
        return self._launches[script]

    def limits(self, script: str) -> list[Limits]:
        """One for each container and SLURM job that runs the script. Dev containers, which only may, come last."""
        running, possible = [], []
        for container, reached in self.containers:
            if any(launch.script == script for launch in reached.launches):
                running.append(container.limits._replace(open_files=_open_files(reached) or container.open_files))
            elif container.workspace is not None and script.startswith(container.workspace):
                possible.append(container.limits._replace(is_for_development=True))
        for file in self._leading_to(script):
            reached = self._follow(file)
            starts_it = any(launch.script == script for launch in reached.launches)
            if starts_it and (job := slurm_job(self.files.text(file))):
                running.append(job._replace(open_files=_open_files(reached)))
        return running + possible

    @cached_property
    def containers(self) -> list[tuple[Container, Reached]]:
        """Each container, with what it runs."""
        services = [self._with_commands(service) for service in compose_services(self.files)]
        for_work = {container.span: container for container in dev_containers(self.files, services)}
        found = [*({service.span: service for service in services} | for_work).values()]
        found += kubernetes_containers(self.files)
        found += filter(None, (docker_run(command) for command, _ in self._engine_commands))
        dockerfiles = {_image_name(each.image): each.dockerfile for each in services if each.image and each.dockerfile}
        for command, file in self._engine_commands:
            for tag, path in built_images(command):
                dockerfiles[_image_name(tag)] = self.files.find(path, file, command.folder) or ""
        return [(each, self._run(each, each.dockerfile or dockerfiles.get(_image_name(each.image)))) for each in found]

    def _follow(self, file: str) -> Reached:
        if file not in self._followed:
            self._followed[file] = follow_file(self.files, file)
        return self._followed[file]

    def _leading_to(self, script: str) -> list[str]:
        """The launch files that mention the script, or one another. The rest are not parsed."""
        folder, name = posixpath.split(posixpath.splitext(script)[0])
        words = [posixpath.basename(folder) if name == "__main__" else name]
        found: set[str] = set()
        for word in words:
            added = [file for file in self._launch_files if file not in found and self.files.holds(file, word)]
            found.update(added)
            words += sorted({posixpath.basename(file) for file in added} - set(words))
        return sorted(found)

    @cached_property
    def _engine_commands(self) -> list[tuple[Command, str]]:
        engines = ("docker", "podman", "nerdctl")
        holders = [file for file in self._launch_files if any(self.files.holds(file, word) for word in engines)]
        return [found for file in holders for found in self._follow(file).engine_commands]

    def _with_commands(self, service: Container) -> Container:
        """Adds what `docker compose run` and `exec` give it to run."""
        return replace(service, startups=(*service.startups, *self._given_commands(service)))

    def _given_commands(self, service: Container) -> Iterator[Startup]:
        for command, _ in self._engine_commands:
            name, _, rest = subcommand(command)
            outer = read_options(rest)
            if name != "compose" or not outer.operands or outer.operands[0].value not in ("run", "exec"):
                continue
            options = read_options(outer.operands[1:])
            named = [posixpath.basename(path.value) for path in outer.all("-f", "--file")]
            is_chosen = not named or posixpath.basename(service.span.file) in named
            if is_chosen and len(options.operands) > 1 and options.operands[0].value == service.name:
                given, own = options.startup(), service.startups[0]
                inherited = own.entrypoint if outer.operands[0].value == "run" else ()
                entrypoint = inherited if given.entrypoint is None else given.entrypoint
                yield given._replace(entrypoint=entrypoint, folder=given.folder or own.folder)

    def _run(self, container: Container, dockerfile: str | None) -> Reached:
        image = NO_STARTUP
        if dockerfile and dockerfile in self.files:
            with suppress(UnreadableFile):
                image = read_dockerfile(self.files.text(dockerfile))
        total = Reached()
        for startup in container.startups:
            command = startup.over(image)
            near = dockerfile if dockerfile and image is not NO_STARTUP else container.span.file
            reached = follow_command(self.files, command, near)
            if not reached.launches and near != container.span.file:
                reached = follow_command(self.files, command, container.span.file)
            total.launches += reached.launches
            total.ulimits += reached.ulimits
        return total


def _image_name(image: str) -> str:
    """Without its registry and tag, which differ between building an image and running it."""
    return posixpath.basename(image).partition(":")[0]


def _open_files(reached: Reached) -> Limit | None:
    for command in reversed(reached.ulimits):
        *options, count = command.words
        if options[1:] and options[-1].value in ("-n", "-Sn", "-SHn", "-HSn"):
            return quantity(count.value, count.span)
    return None
