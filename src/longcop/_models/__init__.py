"""One package per model. `longcop._base.registry` discovers them by listing this directory."""
