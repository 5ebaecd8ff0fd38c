"""The vector kernel for unit vectors: lanes of floats, and ln g from the torque."""
