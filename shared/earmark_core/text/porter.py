"""NLTK's Porter stemmer, without the seconds that `import nltk` takes."""

import builtins
import runpy
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    # No rule ends in a digit, and an archive's names hold more numbers than the cache does.
    return word if word.isdecimal() else _stemmer()(word)


@cache
def _stemmer() -> Callable[[str], str]:
    """Run nltk/stem/porter.py alone. A test checks that it stems as the imported one does."""
    package = find_spec("nltk")
    assert package and package.origin
    source = Path(package.origin).parent / "stem" / "porter.py"
    scope = {"__builtins__": {**vars(builtins), "__import__": _import_without_nltk}}
    stemmer: Callable[[str], str] = runpy.run_path(str(source), scope)["PorterStemmer"]().stem
    return stemmer


def _import_without_nltk(name: str, scope: Any, local: Any, names: Any, level: int) -> Any:
    # From its own package that file takes only an abstract base class and what its demo needs.
    if name.partition(".")[0] == "nltk":
        return SimpleNamespace(**dict.fromkeys(names or (), object))
    return builtins.__import__(name, scope, local, names, level)
