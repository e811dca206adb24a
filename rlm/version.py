"""The version. It stands apart, so that modules need not import the package that names them."""

__version__ = "0.1.0"
