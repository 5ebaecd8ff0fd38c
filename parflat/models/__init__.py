"""The built-in models: what a state is, its energy, and the moves between states."""
