from tests.support.plugins import plugin_source

STRICTER = "def strict(config):\n    raise ValueError('needs a room')\n"


async def test_a_bad_setting_fails(process):
    process.env["HERMIT_PUBLIC_URL"] = "example.com"
    code, output = await process.run("check")
    assert code == 1
    assert "HERMIT_PUBLIC_URL must look like" in output


async def test_broken_plugins_and_configs_fail_the_check_while_the_rest_serve(process):
    (folder := process.home / "channels").mkdir()
    for key in ("fine", "broken", "strict"):
        (folder / f"{key}.py").write_text(plugin_source(key))
    await process.start()
    await process.add_agent(backend="echo")
    fine, broken, _ = [await process.add_channel(key) for key in ("fine", "broken", "strict")]
    code, output = await process.run("check")
    assert code == 0, output
    await process.stop()

    (folder / "broken.py").write_text("import nowhere")
    (folder / "strict.py").write_text(
        STRICTER + plugin_source("strict", extra="parse_config=strict")
    )
    code, output = await process.run("check")
    assert code == 1
    assert "plugin channels/broken.py: ModuleNotFoundError" in output
    assert "needs a room" in output
    assert "3 checks failed" in output

    await process.start()
    await process.channel_becomes(fine, "connected")
    assert "'nowhere'" in (await process.channel_becomes(broken, "error"))["error"]
    failed = (await process.ok("GET", "/api/plugins"))[0]
    assert (failed["key"], failed["status"]) == ("broken", "failed")

    process.env["HERMIT_SECRET_KEY"] = "another-key-altogether"
    code, output = await process.run("check")
    assert code == 1
    assert "not the one that this data was encrypted with" in output
