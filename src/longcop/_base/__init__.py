"""Infrastructure that knows no model: exceptions, validation, serialization and the registry."""
