"""Each Python that a test starts loads this. It lives briefly, and would spend a sixth of that looking for garbage."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
