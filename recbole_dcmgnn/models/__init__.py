"""The models. A class with a `name`, anywhere in this package, is found by the registry."""
