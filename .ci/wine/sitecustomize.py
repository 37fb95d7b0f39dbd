"""Bridge two differences between Wine 8 and Windows, on which libraries would wait for ever."""

import time
from functools import partial
from multiprocessing.connection import PipeConnection

# Dask calibrates itself on the coarse ticks of Windows' clock.
TICK = 1 / 64
# A partial, like the built-in that it replaces, does not become a method when stored in a class.
time.time = partial(lambda fine_time: fine_time() // TICK * TICK, time.time)

# joblib wakes a thread with an empty message, which Wine's pipes can lose.
_send_bytes = PipeConnection.send_bytes
PipeConnection.send_bytes = lambda pipe, data, *part: _send_bytes(pipe, data or b"\0", *part)
