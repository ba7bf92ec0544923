"""Drives Otto through astronomer-otto-sdk. Runs the scenario that is named and prints what it returns as JSON."""

import asyncio
import json
import os
import sys

from otto_sdk import OttoClient, OttoOptions, OttoProcessExitedError, PreToolUseHookEntry, QueryOptions, run_query

COMMON_OPTIONS = {"otto_path": os.environ["OTTO_PATH"], "env": dict(os.environ)}
SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


async def collect_turn_events(client):
    return [event async for event in client.events(timeout=60)]


async def wait_for_text(client):
    async for event in client.events(timeout=60):
        if event["type"] == "message_update":
            return


async def one_shot():
    options = QueryOptions(
        prompt="Hello", allowed_tools=["ls"], allowed_skills=[], system_prompt="Be brief.", **COMMON_OPTIONS
    )
    return (await run_query(options)).final_text


async def multi_turn():
    answers = []
    async with OttoClient(OttoOptions(thinking_level="high", **COMMON_OPTIONS)) as client:
        for prompt in ("One", "Two"):
            await client.prompt(prompt)
            await collect_turn_events(client)
            answers.append(await client.get_last_assistant_text())
        state = await client.get_state()
    async with OttoClient(OttoOptions(session_path=state["sessionFile"], **COMMON_OPTIONS)) as client:
        await client.prompt("Three")
        await collect_turn_events(client)
        return [*answers, await client.get_last_assistant_text(), state["thinkingLevel"]]


async def steering():
    async with OttoClient(OttoOptions(**COMMON_OPTIONS)) as client:
        await client.prompt("Begin")
        await wait_for_text(client)
        await client.follow_up("Afterwards")
        await client.steer("Change course")
        pending_count = (await client.get_state())["pendingMessageCount"]
        open("steered", "w").close()
        await collect_turn_events(client)
        return [pending_count, await client.get_last_assistant_text()]


async def abort():
    async with OttoClient(OttoOptions(**COMMON_OPTIONS)) as client:
        await client.prompt("Begin")
        await wait_for_text(client)
        await client.abort()
        stop_reasons = [
            event["message"]["stopReason"] for event in await collect_turn_events(client) if event["type"] == "turn_end"
        ]
        await client.prompt("Again")
        await collect_turn_events(client)
        return [*stop_reasons, await client.get_last_assistant_text()]


async def structured():
    results = [await run_query(QueryOptions(prompt="Count", output_schema=SCHEMA, **COMMON_OPTIONS)) for _ in range(2)]
    return [[result.structured_output_status, result.final_structured_output] for result in results]


async def dialogs():
    async def answer_dialog(request):
        return {"value": request["options"][0]} if "b.txt" not in request["title"] else {"cancelled": True}

    async with OttoClient(OttoOptions(**COMMON_OPTIONS)) as client:
        client.on_extension_ui_request(answer_dialog)
        await client.prompt("Write")
        return [
            event["isError"] for event in await collect_turn_events(client) if event["type"] == "tool_execution_end"
        ]


async def hooks():
    async def check_tool_call(call):
        path = call["tool_input"]["path"]
        if path == "denied.txt":
            return {"decision": "deny", "reason": "not today"}
        rewritten_path = {"moved.txt": "elsewhere.txt", "escape.txt": "~/.bashrc"}.get(path)
        return {"decision": "allow"} | (
            {"tool_input": call["tool_input"] | {"path": rewritten_path}} if rewritten_path else {}
        )

    async with OttoClient(
        OttoOptions(pre_tool_use_hooks=[PreToolUseHookEntry("Write", check_tool_call)], **COMMON_OPTIONS)
    ) as client:
        await client.prompt("Write")
        return [
            event["isError"] for event in await collect_turn_events(client) if event["type"] == "tool_execution_end"
        ]


async def startup_failure():
    try:
        await run_query(QueryOptions(prompt="Hello", provider="nonesuch", **COMMON_OPTIONS))
    except OttoProcessExitedError as error:
        return [error.returncode, "nonesuch" in error.fatal_error]


print(json.dumps(asyncio.run(globals()[sys.argv[1]]())))
