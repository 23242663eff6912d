"""A real single-node SLURM and a real Kubernetes API server, both on loopback."""

import getpass
import json
import os
import secrets
import socket
import subprocess
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
import xarray as xr

import hyperswath
from hyperswath.jobs.tls import write_key
from tests.scenes import make_scene
from tests.services import LOOPBACK, SEARCH_PATH, daemon, free_port, missing, output_of, program, wait_until


@pytest.fixture(scope="session")
def scene():
    return make_scene((60, 70), holes=0.05).rename("reflectance")


@pytest.fixture(scope="session")
def assert_equals_local(scene):
    """Checks a store against an untiled run of `segment --segment-size 20` in this process."""
    local = hyperswath.segment(scene, segment_size=20, quiet=True).load()
    assert local["segment"].max() > 50
    return lambda store: xr.testing.assert_equal(xr.open_zarr(store, mask_and_scale=False).load(), local)


SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock,cred_expire=5
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0,bf_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=10
NodeName={host} NodeAddr={address} CPUs=3 RealMemory=8000
PartitionName=debug Nodes=ALL Default=YES MaxTime=1:00:00 State=UP
PartitionName=maintenance Nodes=ALL State=DOWN
"""


@pytest.fixture(scope="session")
def slurm_server(tmp_path_factory):
    folder, host = tmp_path_factory.mktemp("slurm"), socket.gethostname().partition(".")[0]
    program("sbatch")
    address = socket.gethostbyname(socket.gethostname())
    if not address.startswith("127."):
        missing(f"SLURM listens at the address of the host's name, and {address} is not on loopback")
    ports = (free_port(), free_port())
    conf = SLURM_CONF.format(host=host, address=address, ports=ports, user=getpass.getuser(), folder=folder)
    (folder / "slurm.conf").write_text(conf)
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    env = {"PATH": SEARCH_PATH, "SLURM_CONF": str(folder / "slurm.conf")}
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    munge = ["munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files]

    def listening():
        with socket.create_connection((address, ports[0])):
            return True

    def idle():
        return output_of("sinfo", "--noheader", "--format=%T", env=env).strip() == "idle"

    with (
        daemon(folder, *munge, ready=(folder / "munge.sock").exists),
        daemon(folder, "slurmctld", "-D", ready=listening, env=env),
        daemon(folder, "slurmd", "-D", ready=idle, env=env),
    ):
        yield env["SLURM_CONF"]


@pytest.fixture
def slurm(slurm_server, tmp_path, monkeypatch):
    """A login node's environment, and a working folder with an awkward name."""
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SLURM_CONF", slurm_server)
    folder = tmp_path / "it's a $folder"
    folder.mkdir()
    monkeypatch.chdir(folder)
    yield folder
    output_of("scancel", f"--user={os.getuid()}")
    wait_until(lambda: not output_of("squeue", "--noheader"), "SLURM's queue to empty")


@pytest.fixture(scope="session")
def kubernetes_server(tmp_path_factory):
    """The API server alone: it validates and stores objects, and nothing runs them."""
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    store, peer, port = f"http://{LOOPBACK}:{free_port()}", f"http://{LOOPBACK}:{free_port()}", free_port()
    (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    key = write_key(folder)
    cluster = {"server": f"https://{LOOPBACK}:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))
    env = {"PATH": SEARCH_PATH, "KUBECONFIG": str(folder / "config"), "KUBECACHEDIR": str(folder / "cache")}

    def ready():
        asked = subprocess.run([program("kubectl"), "get", "--raw=/readyz"], env=env, capture_output=True)
        return asked.returncode == 0

    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    api = {
        "etcd-servers": store,
        "bind-address": LOOPBACK,
        "advertise-address": LOOPBACK,
        "secure-port": port,
        "cert-dir": folder,
        "token-auth-file": folder / "tokens.csv",
        "anonymous-auth": "false",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-account-issuer": cluster["server"],
        "service-cluster-ip-range": "10.0.0.0/24",
        "endpoint-reconciler-type": "none",
        "disable-admission-plugins": "ServiceAccount",
    }
    with ExitStack() as stack:
        for name, flags, check in (("etcd", etcd, (folder / "etcd").exists), ("kube-apiserver", api, ready)):
            options = [f"--{flag}={value}" for flag, value in flags.items()]
            stack.enter_context(daemon(folder, name, *options, ready=check, env=env))
        operator = Path(find_spec("dask_kubernetes").origin).parent / "operator"
        definitions = operator / "deployment/helm/dask-kubernetes-operator/crds"
        output_of("kubectl", "create", "-f", definitions, env=env)
        wait_until(lambda: "daskjobs" in output_of("kubectl", "api-resources", env=env), "the definitions")
        strict = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        output_of("kubectl", "create", "namespace", "imagery", env=env)
        output_of("kubectl", "label", "namespace", "default", "imagery", *strict, env=env)
        yield env


@pytest.fixture
def kubectl(kubernetes_server, monkeypatch):
    """Runs kubectl against the test's server, which `submit` then reaches too."""
    for name, value in kubernetes_server.items():
        monkeypatch.setenv(name, value)
    return lambda *arguments, stdin=None: output_of("kubectl", *arguments, stdin=stdin)
