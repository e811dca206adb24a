"""What a query needs to know of one table, in a form that can be sent to the process that runs it."""

from dataclasses import dataclass, field

from rlm.sql.engine import identifier


@dataclass(frozen=True)
class View:
    name: str
    source: str
    """What follows FROM."""
    columns: dict[str, str]
    """Each column's expression over the source."""
    files: list[str]
    hidden: dict[str, str] = field(default_factory=dict)
    """Columns that exist only for a query that names them, so that `SELECT DISTINCT *` compares just the data."""
    decimals: list[str] = field(default_factory=list)
    setup: str = ""
    """SQL to run first."""
    notes: list[tuple[str, str]] = field(default_factory=list)
    """What a reader of a column must know, with the column's name. With no name, it is about the whole table."""

    def definition(self, hidden: frozenset[str] = frozenset(), *, as_doubles: bool = False) -> str:
        own = {name.lower() for name in self.columns}
        columns = self.columns | {name: value for name, value in self.hidden.items() if name in hidden - own}
        if as_doubles:
            columns |= {name: f"{columns[name]}::DOUBLE" for name in self.decimals}
        listed = ", ".join(f"{value} AS {identifier(name)}" for name, value in columns.items())
        return f"{self.setup}CREATE VIEW {identifier(self.name)} AS SELECT {listed} FROM {self.source}"
