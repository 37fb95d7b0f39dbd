"""Make Wine's clock tick 64 times a second, as that of Windows does.

Dask calibrates itself on those ticks, and without them waits for ever.
"""

import time
from functools import partial

TICK = 1 / 64

# A partial, like the built-in that it replaces, does not become a method when stored in a class.
time.time = partial(lambda fine_time: fine_time() // TICK * TICK, time.time)
