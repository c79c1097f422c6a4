"""From thumb EMG recordings to diffusion fits on reaction time and premotor time."""

import logging

import lazy_loader

__version__ = "0.1.0"

# On Windows, PyTensor asks for a C++ compiler. Our models are compiled by numba, and need none.
logging.getLogger("pytensor.configdefaults").addFilter(
    lambda record: not record.getMessage().startswith("g++ not")
)

# The public names are listed in __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
