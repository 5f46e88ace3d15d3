import socket

import pytest

from tests.support.ports import reserved_port


def test_a_reserved_port_refuses_until_its_server_listens_and_stays_reserved():
    address = ("127.0.0.1", reserved_port())
    for _ in range(2):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
        with socket.socket() as stranger, pytest.raises(OSError, match="in use"):
            stranger.bind(address)
        with socket.create_server(address):
            socket.create_connection(address).close()
