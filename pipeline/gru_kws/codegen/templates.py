"""Turns files of firmware_templates/ into text, under the user's symbol prefix."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import SupportsInt

import jinja2

from gru_kws.errors import KwsError
from gru_kws.files import shipped

# `kws` as a name or the start of one, but not in `gru-kws` or `gru_kws`.
_OUR_NAME = re.compile(r"(?<!\w)(?<!gru-)(kws|KWS)(?=_|\.[hc]\b)")
# The user defines these once for a library, even if it has two networks.
_BUILD_MACROS = "KWS_WEIGHTS_SECTION", "KWS_PLAIN_C"
# With these, <prefix>.h would hide a header that C programs rely on.
_SYSTEM_HEADER = re.compile(
    "alloca|arduino|assert|complex|ctype|endian|errno|fcntl|features|fenv|float|inttypes|iso646|"
    "limits|locale|malloc|math|mbed|memory|newlib|pdm|pthread|sched|setjmp|signal|strings?|tgmath|"
    "std(align|arg|atomic|bool|def|int|io|lib|noreturn)|threads|time|uchar|unistd|wchar|wctype"
)


def c_array(values: Iterable[SupportsInt], indent: int = 4) -> str:
    """The lines between the braces of an initializer."""
    text = " ".join(f"{int(value)}," for value in values)
    return textwrap.indent("\n".join(re.findall(rf"\S.{{0,{98 - indent}}},", text)), " " * indent)


def c_float(value: float) -> str:
    return f"{value:.8e}f"  # nine digits give back the same float


def c_string(text: str) -> str:
    """A literal of the UTF-8 bytes, whatever the compiler's character set. `?` makes trigraphs."""
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'


def in_library(folder: str, names: str) -> tuple[str, ...]:
    """The paths of templates in one folder of library/. Spaces separate their `names`."""
    return tuple(str(PurePosixPath("library", folder, name)) for name in names.split())


def require(condition: object, message: str) -> str:
    """How a template states its legal parameters: `{{ require(rows > 0, "needs rows") }}`."""
    if not condition:
        raise KwsError(f"the library cannot be generated: {message}")
    return ""


class Templates:
    """A file named *.j2 is Jinja2 and any other is copied. Both are renamed before data goes in."""

    def __init__(self, prefix: str = "kws", part: str = "") -> None:
        if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", prefix) or len(prefix) > 32:
            raise KwsError(
                f"the prefix {prefix!r:.40} must be a C name of at most 32 small letters, digits "
                "and inner underscores, such as my_words"
            )
        if _SYSTEM_HEADER.fullmatch(prefix):
            raise KwsError(
                f"the prefix {prefix!r} would hide the header {prefix}.h: choose another"
            )
        self.prefix, self._library_prefix = prefix + part, prefix
        self._jinja = jinja2.Environment(
            loader=jinja2.FunctionLoader(self._source),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._jinja.filters.update(c_array=c_array, c_float=c_float, c_string=c_string)
        self._jinja.globals["require"] = require

    def of_wake_network(self) -> "Templates":
        """For the second copy of the network's code, in a library that has two."""
        return Templates(self.prefix, "_waker")

    def name(self, text: str) -> str:
        """`text` with the prefix in place of kws. Never pass it a user's words."""

        def renamed(found: re.Match[str]) -> str:
            shared = text.startswith(_BUILD_MACROS, found.start())
            prefix = self._library_prefix if shared else self.prefix
            return prefix if found[0] == "kws" else prefix.upper()

        return _OUR_NAME.sub(renamed, text)

    def _source(self, path: str) -> str:
        return self.name((shipped("firmware_templates") / path).read_text(encoding="utf-8"))

    def render(self, path: str, **context: object) -> str:
        if path.endswith(".j2"):
            return self._jinja.get_template(path).render(context)
        return self._source(path)

    def files(self, paths: Iterable[str], **context: object) -> dict[str, str]:
        """The text of each template, by the base name of the file that it becomes."""
        return {
            self.name(PurePosixPath(path).name.removesuffix(".j2")): self.render(path, **context)
            for path in paths
        }
