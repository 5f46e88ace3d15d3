import sys

import pytest

from tests.support.cluster import Server, Worker
from tests.support.gateway import Process
from tests.support.plugins import plugin_source
from tests.support.ports import reserved_port


async def refusal(node, *arguments):
    code, output = await node.run(*arguments)
    assert code != 0 and "Traceback" not in output, output
    return output


async def test_a_process_unlike_the_cluster_is_refused(cluster):
    [worker] = await cluster.start(0, 1)
    stranger = cluster.add(Worker, HERMIT_SECRET_KEY="another key altogether")
    assert "secret key is not the one" in await refusal(stranger, "worker")

    cluster.files = {"channels/extra.py": plugin_source("extra")}
    unlike = cluster.add(Server)
    for command in (("serve", "--port", str(unlike.port)), ("check",)):
        output = await refusal(unlike, *command)
        assert f"worker {worker.child.pid}" in output
        assert "lacks the channel wire" in output and "only it has the channel extra" in output

    await worker.stop()
    await unlike.start()


async def test_a_database_that_cannot_be_reached_is_named(tmp_path, redis):
    url = f"postgresql://hermit:hunter2hunter2@127.0.0.1:{reserved_port()}/hermit"
    node = Process(tmp_path / "home", HERMIT_DATABASE_URL=url, HERMIT_REDIS_URL=redis.url)
    output = await refusal(node, "worker")
    assert "HERMIT_DATABASE_URL: cannot reach" in output and "hunter2" not in output


@pytest.mark.parametrize("command", ["worker", "move-to-postgres"])
async def test_commands_for_a_cluster_say_what_they_need(process, command):
    assert "needs HERMIT_DATABASE_URL and HERMIT_REDIS_URL" in await refusal(process, command)


async def test_embedded_imports_nothing_of_the_cluster(tmp_path):
    node = Process(tmp_path / "home", (sys.executable, "-X", "importtime", "-m", "hermit"))
    await node.start()
    try:
        await node.add_agent(backend="echo")
    finally:
        await node.kill()
    imported = {line.rpartition("|")[2].strip() for line in node.output.splitlines()}
    assert "agents.store" in imported
    assert not imported & {"celery", "kombu", "redis", "psycopg", "boto3", "dj_database_url"}
