"""Tables of sales in shapes that the bank's feeds lack, and their models. The seed also draws each level's size."""

import random
from dataclasses import dataclass
from pathlib import Path

DAYS = 1000


@dataclass(frozen=True)
class Shape:
    name: str
    members: tuple[int, ...]
    """How many each level has."""
    numbers: int
    skew: float
    """The power that even draws are raised to: at 6, the first of ten members has two thirds of the rows."""
    seed: int

    @property
    def levels(self) -> list[str]:
        return [f"level_{n}" for n in range(len(self.members))]

    @property
    def amounts(self) -> list[str]:
        return [f"amount_{n}" for n in range(self.numbers)]

    def sql(self, rows: int, start: int = 0) -> str:
        """The same rows on any number of threads. `won` and `worth` follow from the first levels and amounts."""

        def draw(name: str) -> str:
            return f"(hash(range || '{name} {self.seed}') / 2 ** 64)"

        def drawn(name: str, count: int) -> str:
            return f"floor({count} * {draw(name)} ** {self.skew})::INT"

        columns = [
            f"'{name[6:]}m' || {drawn(name, count)} AS {name}"
            for name, count in zip(self.levels, self.members, strict=True)
        ]
        columns += [f"round(exp({3 + self.skew} * {draw(name)}), 2) AS {name}" for name in self.amounts]
        signal = f"ln(amount_0 / amount_1) / {3 + self.skew} + (hash(level_0) % 5 + hash(level_1) % 3) / 6"
        return f"""
            SELECT 's' || range AS sale_id, 'c' || {drawn("customer", max(rows, start) // 8)} AS customer_id,
                DATE '2026-01-01' - {drawn("day", DAYS)} AS sold_on, {", ".join(columns)},
                round({signal} + {draw("noise")}, 4) AS worth, if(worth > 1.3, 'yes', 'no') AS won
            FROM range({start}, {start + rows})"""

    def write_model(self, folder: Path, more: str = "") -> Path:
        kinds = dict.fromkeys(self.levels, "category") | dict.fromkeys([*self.amounts, "worth"], "number")
        columns = ", ".join(f'{name} = "{kind}"' for name, kind in kinds.items())
        sums = ", ".join(f'sum_{name} = {{ sum = "{name}" }}' for name in self.amounts)
        folder.mkdir(exist_ok=True)
        (folder / "mart.toml").write_text(f"""
            [dimensions.customer]
            key = "customer_id"

            [facts.sales]
            key = "sale_id"
            time = "sold_on"
            dimensions = ["customer"]
            columns = {{ {columns}, won = "flag" }}
            measures = {{ sales = {{ count = "*" }}, customers = {{ distinct = "customer" }}, {sums} }}
            {more}""")
        return folder


def shapes(seed: int) -> dict[str, Shape]:
    draw = random.Random(seed)

    def few(count: int, most: int = 30) -> tuple[int, ...]:
        return tuple(draw.randint(2, most) for _ in range(count))

    many = (*few(3), draw.randint(500, 1500), draw.randint(5000, 15_000), draw.randint(100_000, 300_000))
    made = [
        Shape("even", few(6), 3, 1, seed),
        Shape("skewed", few(6, 200), 3, 6, seed),
        Shape("wide", few(60, 12), 40, 2, seed),
        Shape("many members", many, 3, 2, seed),
    ]
    return {shape.name: shape for shape in made}
