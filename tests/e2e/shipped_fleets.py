"""Reads compose.yaml and kubernetes.yaml into processes, with no container engine.

The set-up lines at the top of each file run as they are. Only addresses and paths are rewritten.
"""

import json
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml
from harness import BUILD, RELEASE, ROOT, run, write

# In place of the engines, these note their arguments.
ENGINES = 'docker() { :; }; kubectl() { echo "$*" >> kubectl.log; }\n'


@dataclass
class Container:
    command: list[str]
    env: dict[str, str]
    # Where each mount point is on this disk.
    mounts: dict[str, Path]
    # By the container's own port, the address at which the host reaches it.
    published: dict[str, str]

    def localise(self, text):
        for mount_point, folder in self.mounts.items():
            text = text.replace(mount_point, str(folder))
        return text

    def local_command(self):
        return [self.localise(word) for word in self.command]

    def local_env(self):
        return {name: self.localise(value) for name, value in self.env.items()}

    def secrets(self):
        """The text of all files that are mounted into it."""
        files = [path for folder in self.mounts.values() for path in folder.iterdir()]
        return "".join(path.read_text() for path in files)


@dataclass
class Fleet:
    replicas: list[Container]
    valkey: Container
    client: Container
    # The host names that its network resolves.
    names: list[str]
    # The variables that the set-up lines give to their shell.
    exported: dict[str, str]


def documents_in(name):
    return list(yaml.safe_load_all((ROOT / "docker" / name).read_text()))


def set_up(*names):
    """Runs the commands that are indented in the files' first comments, in a copy of docker/."""
    shutil.copytree(ROOT / "docker", "docker", ignore=shutil.ignore_patterns("secrets"))
    comments = [re.match(r"(#.*\n)+", Path("docker", name).read_text())[0] for name in names]
    lines = re.findall(r"^#   (.*)", "".join(comments), re.MULTILINE)
    printed = run("sh", "-ec", ENGINES + "\n".join([*lines, "env"]), cwd="docker").stdout
    return dict(re.findall(r"^(KILN_(?:SERVER|TLS|TOKEN)\w*)=(.*)", printed, re.MULTILINE))


def mount(container, mount_point, files=()):
    folder = Path("containers", container, mount_point.strip("/")).absolute()
    folder.mkdir(parents=True)
    for name, source in files:
        write(folder / name, source.read_bytes())
    return {mount_point: folder}


def from_kilns_image(container):
    """Adds the command and the variables of the Dockerfile's last stage."""
    text = (ROOT / "docker/Dockerfile").read_text().replace("\\\n", "")
    (variables,) = re.findall(r"^ENV (.*)", text, re.MULTILINE)
    env = dict(word.split("=", 1) for word in shlex.split(variables))
    env["PATH"] = f"{BUILD / 'bin'}:/usr/bin:/bin"
    env["PYTHONPATH"] = str(RELEASE.folder)
    container.env = env | container.env
    entry_point = json.loads(re.search(r"^ENTRYPOINT (.*)", text, re.MULTILINE)[1])
    container.command = entry_point + container.command
    return container


def compose():
    exported = set_up("compose.yaml")
    (file,) = documents_in("compose.yaml")
    services = file["services"]

    def container(name):
        service = services[name]
        files = [(key, Path("docker", file["secrets"][key]["file"])) for key in service["secrets"]]
        mounts = mount(name, "/run/secrets", files)
        for volume in service.get("volumes", []):
            mounts |= mount(name, volume.split(":")[1])
        words = service.get("entrypoint", []) + service.get("command", [])
        command = [word.replace("$$", "$") for word in words]
        ports = dict(port.rsplit(":", 1)[::-1] for port in service.get("ports", []))
        return Container(command, service.get("environment", {}), mounts, ports)

    names = [*services, *services["kiln-1"]["networks"]["default"]["aliases"]]
    replicas = [from_kilns_image(container(name)) for name in ("kiln-1", "kiln-2")]
    return Fleet(replicas, container("valkey"), container("client"), names, exported)


def kubernetes():
    exported = set_up("kubernetes.yaml", "kubernetes-client.yaml")
    secrets, pods, names = {}, {}, []
    for line in Path("docker/kubectl.log").read_text().splitlines():
        namespace, command = re.fullmatch(r"(?:-n (\S+) )?(.*)", line).groups("default")
        if secret := re.fullmatch(r"create secret generic (\S+) --from-file=(\S+)", command):
            secrets[namespace, secret[1]] = Path("docker", secret[2])
        for each in documents_in(command.split()[-1]) if command.startswith("apply") else ():
            name = each["metadata"]["name"]
            if each["kind"] == "Service":
                names += [name, f"{name}.{namespace}.svc.cluster.local"]
            elif "template" in each["spec"]:
                pods[name] = namespace, each["spec"]["template"]["spec"]

    def container(name, number=0):
        namespace, pod = pods[name]
        (own,) = pod["containers"]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        mounts = {}
        for each in own["volumeMounts"]:
            secret = volumes[each["name"]].get("secret")
            paths = secrets[namespace, secret["secretName"]].iterdir() if secret else ()
            mounts |= mount(f"{name}-{number}", each["mountPath"], [(p.name, p) for p in paths])
        env = {each["name"]: each["value"] for each in own.get("env", [])}
        return Container(own.get("command", []) + own.get("args", []), env, mounts, {})

    replicas = [from_kilns_image(container("kiln", number)) for number in range(2)]
    return Fleet(replicas, container("kiln-valkey"), container("kiln-client"), names, exported)
