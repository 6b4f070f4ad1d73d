import openai
import pytest

from tests.servers import Stocked, client_of, serving


@pytest.fixture(scope="session")
def address(smol, small):
    with serving(Stocked(smol, small)) as address:
        yield address


@pytest.fixture(scope="session")
def http(address):
    with client_of(address) as http:
        yield http


@pytest.fixture(scope="session")
def client(address):
    direct = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(
        base_url=f"{address}/v1", api_key="unused", max_retries=0, http_client=direct
    ) as client:
        yield client
