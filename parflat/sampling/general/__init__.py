"""The general kernel: any model that meets the contract, one move at a time."""
