"""Files of numbers, read whole or streamed."""
