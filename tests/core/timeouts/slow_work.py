"""Work for a worker. It is apart from the tests, so that a worker imports it quickly."""

from time import process_time


def compute(seconds):
    began = process_time()
    while process_time() - began < seconds:
        pass
