"""What a wheel is built with."""
