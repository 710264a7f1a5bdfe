"""The few kinds of trained state that all algorithms share, and how each turns it into scores."""
