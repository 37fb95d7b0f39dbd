from .errors import InputError as InputError
from .figures import save_figure as save_figure

__version__: str
