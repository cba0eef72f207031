"""The official Python client: `client.py legacy|auto CALLS_JSON SERVER_COMMAND…`. It does what client.mjs does."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, types


async def confirm(_context, _params):
    return types.ElicitResult(action="accept", content={"confirm": True})


async def main(mode, calls, command, *args):
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(command if command.startswith("http:") else server, mode=mode, elicitation_callback=confirm) as client:
        print(client.protocol_version)
        await client.list_tools()
        minted = ""
        for name, given in json.loads(calls):
            result = await client.call_tool(name, json.loads(json.dumps(given).replace("$ID", minted)))
            minted = minted or result.content[0].text.split(" ")[-1]
            print(result.content[0].text)


asyncio.run(main(*sys.argv[1:]))
