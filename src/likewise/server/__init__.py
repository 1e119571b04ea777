"""A fitted model behind HTTP. `schemas` says what may be asked, `service` asks the model, and the rest carries it."""
