"""Passes port 8443 on to the API server. After SIGUSR1 the open connections stay open and carry nothing."""

import asyncio
import os
import signal
from contextlib import suppress

API_SERVER = (os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"]))
connections, stalled = set(), set()


async def pump(connection, reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(65536):
            if connection not in stalled:
                writer.write(data)
    if connection not in stalled:
        writer.close()


async def relay(from_client, to_client):
    connections.add(to_client)
    from_server, to_server = await asyncio.open_connection(*API_SERVER)
    answers = asyncio.create_task(pump(to_client, from_server, to_client))
    await pump(to_client, from_client, to_server)
    connections.remove(to_client)
    if to_client in stalled:
        print("given up")
    answers.cancel()
    to_client.close()
    to_server.close()


def stall():
    stalled.update(connections)
    print("stalled\n" * len(stalled), end="")


async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, stall)
    server = await asyncio.start_server(relay, port=8443)
    print("listening")
    await server.serve_forever()


asyncio.run(main())
