"""Renders the prompts. A template in $RLM_HOME/prompts overrides the built-in one of the same name."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError, TemplateSyntaxError

from rlm.config.home import bundled
from rlm.errors import UsageError, did_you_mean
from rlm.runs.excerpts import as_text


class Prompts:
    def __init__(self, home: Path) -> None:
        self._overrides = home / "prompts"
        self._environment = Environment(
            loader=FileSystemLoader([self._overrides, bundled("prompts")], encoding="utf-8-sig"),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.filters["commas"] = "{:,}".format
        self._environment.filters["text"] = as_text

    def check(self) -> list[str]:
        """Refuses an override that cannot be parsed, and returns a warning for each that overrides nothing."""
        known = [path.name for path in Path(bundled("prompts")).iterdir()]
        warnings = []
        for path in sorted(self._overrides.glob("*.j2")):
            if path.name not in known:
                warnings.append(f"{path} overrides no built-in prompt.{did_you_mean(path.name, known)}")
                continue
            try:
                self._environment.get_template(path.name)
            except (TemplateError, ValueError, OSError) as error:
                raise self._broken(path.name, error) from None
        return warnings

    def render(self, name: str, /, **values: object) -> str:
        try:
            return self._environment.get_template(f"{name}.j2").render(values).strip()
        except TemplateError as error:
            raise self._broken(f"{name}.j2", error) from None

    def _broken(self, file: str, error: Exception) -> UsageError:
        line = f" at line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
        return UsageError(f"The prompt {self._overrides / file} is broken{line}: {error}. Correct or remove it.")
