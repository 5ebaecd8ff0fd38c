"""Short names for the array types."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Spins = NDArray[np.uint8]
Bytes = NDArray[np.uint8]
Words = NDArray[np.uint32]
Levels = NDArray[np.int32]
